/* Two views laid over each other: one view, whose stacks each have a second, earlier weight. */
#pragma once

#include "profile/view.h"

struct view_diff {
    /* The later view's weights, with one sample for each stack of either view. A stack that
     * vanished weighs 0. Frames keep only their names, and samples lose their labels. */
    struct profile *profile;
    struct view *view;
    double *before; /* array: for each sample, its count in the earlier view */
};

struct view_diff view_diff_of(const struct view *before, const struct view *after);
void view_diff_clear(struct view_diff *diff);
