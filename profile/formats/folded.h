/* Folded stacks: one "root;...;leaf COUNT" a line. */
#pragma once

#include <stdio.h>

#include "profile/formats/foreign.h"
#include "profile/formats/input_stream.h"
#include "profile/view.h"

struct folded_options {
    bool has_one_count;    /* a number before the count is part of the leaf's name */
    bool takes_two_counts; /* else a file of "stack BEFORE AFTER" lines is refused */
    bool keeps_order;      /* each line is a sample, with a block of its own */
};

/* Sorted, with whole counts that add up to the rounded total. */
void folded_write(FILE *stream, const struct view *view);

/* Whether a line is surely folded: it has a callee and a count. */
bool folded_recognises(const char *start, const char *end);

/* Adds the stacks of `input`, whose first block has been read, to an empty profile. Warns of bad
 * lines by number, and fails if the text is mostly not stacks. `foreign` is what else it seems to
 * be, or NULL. */
bool folded_read(struct input_stream *input, const struct folded_options *options,
                 const struct foreign_text *foreign, struct profile *profile,
                 const struct warner *warner, struct error *error);
