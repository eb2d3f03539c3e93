/* A stack that runs an interpreted language holds both kinds of frame: each of the language's lies
 * just inside the interpreter's native frame that runs it. This chooses which are shown. */
#pragma once

#include "profile/profile.h"

enum frames_choice {
    FRAMES_MIXED, /* the language's in place of the interpreter's, and other native calls */
    FRAMES_NATIVE,
    FRAMES_LANGUAGE,
    FRAMES_ALL,
};

#define FRAMES_CHOICE_NAMES "mixed, native, language or all"

/* The frame that stands for calls which could not be read. */
#define LANGUAGE_UNREAD_NAME "[unread calls]"

bool language_parse_choice(const char *text, enum frames_choice *choice);

const char *language_choice_name(enum frames_choice choice);

/* Such as "python", or NULL if the code is native. */
const char *language_name(enum code_kind kind);

/* What stands for a file as the module of its frames. */
const char *language_module(enum code_kind kind);

/* Whether a function is of the language's standard library; or its file of a package that was
 * installed. The file may be NULL. */
bool language_is_standard(enum code_kind kind, const char *function, const char *file);
bool language_is_package_file(const char *file);

/* Of a module from language_module(); else CODE_UNKNOWN. */
enum code_kind language_of_module(const char *module);

/* Whether a native module is the language's runtime. */
bool language_is_runtime(enum code_kind kind, const char *module);

struct native_code {
    const char *module, *function;
    bool is_unnamed;
    bool is_in_interpreter; /* its module runs some of the language's frames */
};

/* Whether it only does what the language's frames show. So does any code that runs one of them. */
bool language_is_plumbing(enum code_kind kind, struct native_code code);

enum frame_sort { SORT_NATIVE, SORT_PLUMBING, SORT_LANGUAGE };

/* In a stack with no frame of a language, all frames are shown whatever the choice. */
bool language_shows(enum frames_choice choice, enum frame_sort sort);

/* For each of a profile's locations, as an array; NULL if it has no frames of a language. */
enum frame_sort *language_sort_locations(const struct profile *profile);

/* The part of a stack that is shown. It may borrow from `scratch`, an array that it reuses. */
struct profile_stack language_choose(const enum frame_sort *sorts, enum frames_choice choice,
                                     struct profile_stack stack, uint32_t **scratch);
