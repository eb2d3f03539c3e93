/* Where each frame of a flame graph goes, in units of weight. */
#pragma once

#include "flamegraph/stack_partition.h"

/* Between the two roots, as a share of their widths. */
#define LAYOUT_VANISHED_GAP 0.015

struct box {
    uint32_t frame; /* in the view; unused in the root */
    uint32_t depth; /* 0 for the root, which stands for all samples */
    double start, total;
    double running, queued, waiting; /* parts of `total`, by activity_of() */
    double inlined;                  /* the part of `total` in which this call was inlined */
    uint32_t waits;                  /* in `wait_texts` */
    double before;                   /* the earlier count, that of vanished callees included */
    bool has_vanished;               /* if so, `total` is its earlier share of the present weight */
};

struct layout {
    /* Array: the root first, each box before its callees, and those from left to right. A box's own
     * weight is at its left, except in a flame chart. */
    struct box *boxes;
    double extent;              /* where the last root ends */
    struct interner wait_texts; /* such as "mutex 60%, sleep 40%"; the first is empty */
};

/* Keeps every frame with at least `min_share` of the total. Of the partition's options, it follows
 * those that order or weigh frames. With `draws_vanished` a second root, to the right of the first,
 * has the stacks with an earlier count but no weight, if there are any. */
struct layout layout_build(struct stack_partition *partition, double min_share);

void layout_clear(struct layout *layout);
