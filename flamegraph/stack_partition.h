/* Partitions the stacks that pass through one frame of a flame graph by their next frame. Repeating
 * this builds the call tree from the top, and only as deep as the caller wants it. */
#pragma once

#include "flamegraph/options.h"

/* The `frame` of a range whose stacks have no further callee. */
#define STACK_ENDED (~VIEW_INLINED)

/* A stack_item is one sample's stack. It holds a copy of its next few frames, since reading each
 * from the view would miss the CPU's cache (`make bench ONLY=svg`). */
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
    struct stack_item *halves[2]; /* sorting copies a range to the other half */
    uint32_t *buckets;            /* counts: of ended stacks, then two for each frame */
    uint32_t *used_buckets;       /* array */
};

/* Whether the range's frame is an inlined call in this stack. */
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

/* Fills `callees`, and invalidates `range`. Stacks that have ended come first, and then callees by
 * name or, with `sorts_lines`, in the order of sorted folded lines. A flame chart's keep their
 * order. */
void stack_partition_split(struct stack_partition *partition, const struct stack_range *range);

/* For each sample, whether no sample with its stack has weight. The caller frees it. */
bool *stack_partition_find_vanished(const struct view *view);

void stack_partition_clear(struct stack_partition *partition);
