/* Finds the callees of one frame of a flame graph among the flat stacks that go through it. A tree
 * is thus grown only as far as it is wanted. Each sample is a strand; a frame's are a bundle. */
#pragma once

#include "flamegraph/flamegraph.h"

/* As a frame, for the strands that have no callee. */
#define STRAND_ENDED (~VIEW_INLINED)

/* Stacks lie all over memory, so a strand carries the entries of the next few rows with it. */
enum { STRAND_WINDOW = 8 };

struct strand {
    uint32_t sample, depth;
    uint32_t window[STRAND_WINDOW];
};

struct bundle {
    struct strand *begin, *end;
    uint32_t frame;
    uint32_t depth; /* 0 for the root, which has no frame */
};

struct strands {
    struct bundle root;
    struct bundle *callees; /* array: what the last split found, from left to right */

    const struct view *view;
    const struct flamegraph_options *options;
    bool sorts_lines;
    struct strand *halves[2]; /* a split moves strands to the same places in the other half */
    uint32_t *piles;          /* counts: of strands that have ended, then two for each frame */
    uint32_t *used_piles;     /* array */
};

/* Whether the bundle's frame is an inlined call in this stack. */
static inline bool strand_is_inlined(const struct bundle *bundle, const struct strand *strand)
{
    return strand->window[(bundle->depth - 1) % STRAND_WINDOW] & VIEW_INLINED;
}

/* Takes the samples for which `chosen` is true, or all if it is NULL. Follows the options `reverse`
 * and `flamechart`. */
struct strands strands_gather(const struct view *view, const struct flamegraph_options *options,
                              bool sorts_lines, const bool *chosen);

/* Fills `callees`, and uses the bundle up. Strands that have ended come first, and then callees by
 * name, or as sorted folded lines have them. A flame chart's stay in order. */
void strands_split(struct strands *strands, const struct bundle *bundle);

/* For each sample, whether no sample with its stack has weight. The caller frees it. */
bool *strands_find_vanished(const struct view *view);

void strands_clear(struct strands *strands);
