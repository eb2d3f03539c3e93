/* A profile as people see it: each stack is a row of named frames, root first, with inlined calls
 * spelled out. Folded text, flame graphs and reports are all drawn from a view. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "profile/call_helpers.h"
#include "profile/language.h"

enum view_mode {
    VIEW_WALL,
    VIEW_CPU,
    VIEW_QUEUED,
    VIEW_RUNNABLE, /* on a CPU or queued */
    VIEW_WAIT,
    VIEW_BLAME, /* waits for locks, each under its holder's stack */
    VIEW_MODE_COUNT
};

#define VIEW_MODE_NAMES "wall, cpu, queued, runnable, wait or blame"

struct view_options {
    /* Which samples count: see profile/filter.h. The patterns may be NULL. */
    enum view_mode mode;
    const char *thread, *focus, *ignore;

    /* How their stacks read. */
    bool threads;   /* start with the thread's name */
    bool lines;     /* frames are "name (file:line)" */
    bool no_inline; /* leave inlined calls out */
    enum frames_choice frames;
    bool splits_namesakes; /* different functions of one name get a frame each */
    /* An array of the profiles that are compared with this one, so that names agree; or NULL. */
    struct profile *const *compared;
};

/* A group is the name of a process or of a thread. */
enum frame_role { FRAME_CODE, FRAME_GROUP, FRAME_TRUNCATED };

/* What the end of a name says: "_[k]", "_[j]", "_[i]" or "_[w]". */
enum frame_mark { MARK_NONE, MARK_KERNEL, MARK_JIT, MARK_INLINED, MARK_WAKER };

#define VIEW_TRUNCATED_NAME "[truncated]"
#define VIEW_NO_HOLDER_NAME "[no known holder]"
#define VIEW_NO_FUNCTION UINT32_MAX

/* Functions with the same name are one frame; most other fields come from its first use. A group
 * is never the same frame as a function. */
struct view_frame {
    const char *name;  /* cleaned by text_clean(); our kernel frames end in "_[k]" */
    const char *label; /* the name without its mark, for pictures */
    enum frame_mark mark;
    enum frame_role role;
    enum code_kind kind;
    uint32_t location;   /* in the profile, for FRAME_CODE */
    uint32_t function;   /* likewise; VIEW_NO_FUNCTION if the location was never named */
    bool may_be_inlined; /* if not, none of its entries has VIEW_INLINED */
    bool has_namesakes;  /* it stands for more than one function */
};

/* How many bytes of its name identify a frame. A group's include the NUL. */
static inline size_t view_frame_key_size(const struct view_frame *frame)
{
    return strlen(frame->name) + (frame->role == FRAME_GROUP);
}

/* A stack entry is a frame's id, with this bit set where the call was inlined. */
#define VIEW_INLINED 0x80000000U

static inline uint32_t view_entry_frame(uint32_t entry)
{
    return entry & ~VIEW_INLINED;
}

struct view_stack {
    const uint32_t *entries; /* root first; never empty */
    size_t depth;
};

struct view {
    const struct profile *source; /* borrowed: it must outlive the view, unchanged */
    /* The same, or with VIEW_BLAME a shallow copy that has the holders' stacks in its samples. */
    const struct profile *profile;
    struct profile blamed;
    struct view_options options;
    struct view_frame *frames; /* array */
    uint32_t *sample_stacks;   /* array: for each of the profile's samples, its stack here */
    struct interner names, labels, stacks;
    enum frame_sort *sorts; /* see language_sort_locations() */
    bool *is_call_helper;   /* see call_helpers_find(); NULL with FRAMES_ALL */
};

/* Applies the options that say how stacks read; profile_filter() applies the others. Fails if the
 * profile cannot serve one. */
struct view *view_create(const struct profile *profile, const struct view_options *options,
                         struct error *error);
void view_destroy(struct view *view);
DECLARE_OWNED(view);

/* The same stacks with `splits_namesakes`; or NULL if that would change nothing. */
struct view *view_split_namesakes(const struct view *view);

static inline struct view_stack view_stack(const struct view *view, uint32_t stack)
{
    struct interned list = view->stacks.entries[stack];
    return (struct view_stack){list.bytes, list.size / sizeof(uint32_t)};
}

static inline const struct view_frame *view_frame_at(const struct view *view,
                                                     struct view_stack stack, size_t level)
{
    return &view->frames[view_entry_frame(stack.entries[level])];
}

/* The empty mapping, unless the frame is code. */
static inline uint32_t view_frame_mapping(const struct view *view, const struct view_frame *frame)
{
    return frame->role == FRAME_CODE ? view->profile->locations[frame->location].mapping : 0;
}

/* Where a frame's function starts, or failing that a line that was sampled in it; or 0. */
uint32_t view_frame_line(const struct view *view, const struct view_frame *frame);

/* The locations that a sample's stack here was made from. It may borrow from `scratch`, an array.
 */
static inline struct profile_stack view_locations(const struct view *view, size_t sample,
                                                  uint32_t **scratch)
{
    struct profile_stack all = profile_stack(view->profile, view->profile->samples[sample].stack);
    struct profile_stack chosen = language_choose(view->sorts, view->options.frames, all, scratch);
    return call_helpers_remove(view->profile, view->is_call_helper, chosen, scratch);
}

/* Whether the profile has samples, but none with a thread or a state, as from folded text. */
bool view_lacks_labels(const struct profile *profile);

/* The word in options, such as "cpu", and back. */
const char *view_mode_name(enum view_mode mode);
bool view_mode_parse(const char *text, enum view_mode *mode);

/* What the mode keeps, to go before "only": "running", "queued" and so on. */
const char *view_mode_description(enum view_mode mode);

bool view_mode_keeps(enum view_mode mode, const struct labels *labels);
