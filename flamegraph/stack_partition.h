/* Finds the callees of one frame of a flame graph among the flat stacks that go through it. A tree
 * is thus grown only as far as it is wanted. Each sample is a strand; a frame's are a bundle. */
#pragma once

#include "flamegraph/flamegraph.h"

/* As a frame, for the strands that have no callee. */
#define STACK_ENDED (~VIEW_INLINED)

/* Stacks lie all over memory, so a strand carries the entries of the next few rows with it. */
enum { STACK_ITEM_CACHE = 8 };

struct stack_item {
    uint32_t sample, depth;
    uint32_t cached[STACK_ITEM_CACHE];
};

struct stack_range {
    struct stack_item *begin, *end;
    uint32_t frame;
    uint32_t depth; /* 0 for the root, which has no frame */
};

struct stack_partition {
    struct stack_range root;
    struct stack_range *callees; /* array: what the last split found, from left to right */

    const struct view *view;
    const struct flamegraph_options *options;
    bool sorts_lines;
    struct stack_item *halves[2]; /* a split moves strands to the same places in the other half */
    uint32_t *buckets;            /* counts: of strands that have ended, then two for each frame */
    uint32_t *used_buckets;       /* array */
};

/* Whether the bundle's frame is an inlined call in this stack. */
static inline bool stack_item_is_inlined(const struct stack_range *range,
                                         const struct stack_item *item)
{
    return item->cached[(range->depth - 1) % STACK_ITEM_CACHE] & VIEW_INLINED;
}

/* Takes the samples for which `chosen` is true, or all if it is NULL. Follows the options `reverse`
 * and `flamechart`. */
struct stack_partition stack_partition_start(const struct view *view,
                                             const struct flamegraph_options *options,
                                             bool sorts_lines, const bool *chosen);

/* Fills `callees`, and uses the bundle up. Strands that have ended come first, and then callees by
 * name, or as sorted folded lines have them. A flame chart's stay in order. */
void stack_partition_split(struct stack_partition *partition, const struct stack_range *range);

/* For each sample, whether no sample with its stack has weight. The caller frees it. */
bool *stack_partition_find_vanished(const struct view *view);

void stack_partition_clear(struct stack_partition *partition);
