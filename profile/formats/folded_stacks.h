/* Turns the stacks of folded lines, "root;...;leaf", into a profile's samples. They are interned in
 * batches: see interner_add_batch(). */
#pragma once

#include "profile/profile.h"

/* Set `profile`, and leave the rest zeroed. */
struct folded_stacks {
    struct profile *profile; /* borrowed */
    size_t count;            /* of the lines added */

    struct interner names;     /* frames as spelled in the file */
    uint32_t *locations;       /* array, by id in `names` */
    struct interned last_text; /* of the last line, if that is still waiting */
    uint32_t *last_ends;       /* array: where each frame of `last_text` ends, after its ';' */

    size_t waiting; /* lines */
    struct profile_sample samples[INTERNER_BATCH];
    size_t depths[INTERNER_BATCH];
    size_t shared[INTERNER_BATCH]; /* how many frames each starts with as the line before did */
    struct interned *unshared;     /* array: the other frames of all waiting lines */
};

/* The text gives the sample its stack, and says whether that was cut. It is borrowed until the next
 * folded_stacks_flush(). */
void folded_stacks_add(struct folded_stacks *stacks, const char *start, const char *end,
                       struct profile_sample sample);

/* Adds the samples that are still waiting. */
void folded_stacks_flush(struct folded_stacks *stacks);

void folded_stacks_clear(struct folded_stacks *stacks);
