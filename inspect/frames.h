/* Gives a dump's threads their frames. */
#pragma once

#include "profile/dump.h"
#include "unwind/unwinder.h"

/* Spells out the locations of a named profile, each only once. */
struct frames {
    struct dump *dump;
    const struct profile *profile;
    struct dump_frame **spelled; /* for each location, an array or NULL */
};

struct frames frames_open(struct dump *dump, const struct profile *profile);
void frames_close(struct frames *frames);

/* The frames of the stack that was made from `walk`, as an array that the caller frees. */
struct dump_frame *frames_of_stack(struct frames *frames, uint32_t stack, const struct walk *walk);
