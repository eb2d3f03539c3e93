/* Converts the stacks of a symbolized profile to a dump's frames. */
#pragma once

#include "profile/dump.h"
#include "unwind/unwinder.h"

/* Caches the frames of each location, since many threads share them. */
struct dump_frames {
    struct dump *dump;
    const struct profile *profile;
    struct dump_frame **converted; /* for each location, an array or NULL */
};

struct dump_frames dump_frames_open(struct dump *dump, const struct profile *profile);
void dump_frames_close(struct dump_frames *frames);

/* The frames of the stack that was made from `walk`, as an array that the caller frees. */
struct dump_frame *dump_frames_of_stack(struct dump_frames *frames, uint32_t stack,
                                        const struct walk *walk);
