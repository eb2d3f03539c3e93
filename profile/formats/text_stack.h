/* A stack that is read from text, a frame at a time from the leaf. It keeps no addresses, since
 * they mean nothing without the process's mappings. */
#pragma once

#include "profile/profile.h"

struct text_frame {
    string_id name, file;
    uint32_t line;
    uint32_t mapping;
    bool is_inlined; /* in the next frame */
};

/* The mapping of a module's path, which may be empty. Its kind is told from the path. */
uint32_t text_stack_add_module(struct profile *profile, const char *path);

/* The name of a frame that has none: "[libc.so.6]" or "[unknown]". */
string_id text_stack_add_unnamed(struct profile *profile, const char *module);

/* `frames` is an array, leaf first. */
uint32_t text_stack_add(struct profile *profile, const struct text_frame *frames);
