/* Where each frame of a flame graph goes, in units of weight. Flat stacks are partitioned one row
 * at a time, so nothing is ever built for the frames that are too narrow to keep. */
#pragma once

#include "flamegraph/flamegraph.h"

struct box {
    uint32_t frame; /* in the view; unused in the root */
    uint32_t depth; /* 0 for the root, which stands for all samples */
    double start, total;
    double self, running, waiting; /* parts of `total` */
    double inlined;                /* the part of `total` in which this call was inlined */
    uint32_t waits;                /* in `wait_texts` */
    double before;                 /* the earlier count, that of vanished callees included */
    bool has_vanished; /* then `total` is only a width: the earlier share of today's weight */
};

struct layout {
    /* Array: the root first, each box before its callees, and those from left to right. A box's own
     * weight is at its left, except in a flame chart. */
    struct box *boxes;
    double extent;              /* where the last root ends */
    bool pruned;                /* some frames were left out */
    struct interner wait_texts; /* such as "mutex 60%, sleep 40%"; the first is empty */
};

/* Keeps every frame with at least `min_share` of the total, and narrower ones too as far as about
 * `budget` boxes allow. Of the options, it follows those that order or weigh frames.
 */
struct layout layout_build(const struct view *view, const struct flamegraph_options *options,
                           double min_share, size_t budget);

/* Appends a second root, to the right of the first, with the stacks that have an earlier count but
 * no weight. Does nothing if there are none. */
void layout_add_vanished(struct layout *layout, const struct view *view,
                         const struct flamegraph_options *options, double min_share, size_t budget);

void layout_clear(struct layout *layout);
