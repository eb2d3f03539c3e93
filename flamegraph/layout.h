/* Where each frame of a flame graph goes, in units of weight. Flat stacks are partitioned one row
 * at a time, so nothing is ever built for the frames that are too narrow to keep. */
#pragma once

#include "profile/view.h"

struct box {
    uint32_t frame; /* in the view; unused in the root */
    uint32_t depth; /* 0 for the root, which stands for all samples */
    double start, total;
    double self, running, waiting; /* parts of `total` */
    uint32_t waits;                /* in `wait_texts` */
};

struct layout {
    /* Array: the root first, each box before its callees, and those in order of name. A box's own
     * weight is at its left. */
    struct box *boxes;
    bool pruned;                /* some frames were left out */
    struct interner wait_texts; /* such as "mutex 60%, sleep 40%"; the first is empty */
};

/* Keeps every frame with at least `min_share` of the total, and narrower ones too as far as about
 * `budget` boxes allow. */
struct layout layout_build(const struct view *view, double min_share, size_t budget);
void layout_clear(struct layout *layout);
