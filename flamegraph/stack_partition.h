/* Partitions the stacks that pass through one frame of a flame graph by their next frame. Repeating
 * this builds the call tree from the top, and only as deep as the caller wants it. The stacks are
 * sorted once, so that those under any frame are a range, and a split moves nothing. */
#pragma once

#include "flamegraph/options.h"

/* The `frame` of a range whose stacks have no further callee. */
#define STACK_ENDED (~VIEW_INLINED)

/* One sample's stack. */
struct stack_item {
    const uint32_t *entries;
    uint32_t sample, depth;
    uint32_t shared;    /* how many frames it starts with that the previous item has too */
    uint32_t next_rank; /* of the frame after those; 0 if there is none */
};

struct stack_range {
    const struct stack_item *begin, *end;
    uint32_t frame;
    uint32_t depth; /* 0 for the root, which has no frame */
};

struct stack_partition {
    struct stack_range root;
    struct stack_range *callees; /* array: what the last split found, from left to right */

    const struct view *view;
    const struct flamegraph_options *options;
    struct stack_item *items;
    uint32_t *skips;         /* by position among the items: the next whose `shared` is less */
    uint32_t *ranks;         /* by frame: its place in the order of names, from 1 */
    uint32_t *ranked;        /* by rank: the frame; STACK_ENDED for rank 0 */
    bool *starts_other_name; /* by frame */
    bool *may_be_inlined; /* by frame; smaller than the view's frames, so it stays in the cache */
};

/* Takes the samples for which `chosen` is true, or all if it is NULL. Follows the options `reverse`
 * and `flamechart`. Borrows the view and the options. */
struct stack_partition stack_partition_start(const struct view *view,
                                             const struct flamegraph_options *options,
                                             const bool *chosen);

/* Fills `callees`. Stacks that have ended come first, and then callees by name or, with
 * `sorts_lines`, in the order of sorted folded lines. A flame chart's keep their order. */
void stack_partition_split(struct stack_partition *partition, const struct stack_range *range,
                           bool sorts_lines);

/* The item's entry in a row of the graph, counted from 0. */
static inline uint32_t stack_partition_entry(const struct stack_partition *partition,
                                             const struct stack_item *item, uint32_t row)
{
    return item->entries[partition->options->reverse ? item->depth - 1 - row : row];
}

/* If false, the range's frame is an inlined call in none of its stacks. */
static inline bool stack_partition_may_be_inlined(const struct stack_partition *partition,
                                                  const struct stack_range *range)
{
    return range->depth > 0 && range->frame != STACK_ENDED &&
           partition->may_be_inlined[range->frame];
}

/* For each sample, whether no sample with its stack has weight. The caller frees it. */
bool *stack_partition_find_vanished(const struct view *view);

void stack_partition_clear(struct stack_partition *partition);
