/* Two views laid over each other: one view, whose stacks each have a second, earlier weight. */
#pragma once

#include "profile/view.h"

struct view_diff {
    /* The later view's weights, with a sample for each stack of either view. One that vanished
     * weighs 0. Of the labels, the thread's name and its state are kept if every view has them. */
    struct profile *profile;
    struct view *view;
    double *before; /* array: for each sample, its count in the earlier view */
};

/* One side of a comparison: views of separate runs. There is one at least. */
struct view_runs {
    const struct view *const *views;
    size_t count;
};

/* Each side becomes one run of its mean size, in which a stack has the mean of its shares. */
struct view_diff view_diff_of_runs(struct view_runs before, struct view_runs after);

void view_diff_clear(struct view_diff *diff);
