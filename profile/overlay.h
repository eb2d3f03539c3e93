/* Two views laid over each other: one view, whose stacks each have a second, earlier weight. */
#pragma once

#include "profile/view.h"

struct overlay {
    /* The later view's weights, with one sample for each stack of either view. A stack that
     * vanished weighs 0. Frames keep only their names, and samples lose their labels. */
    struct profile *profile;
    struct view *view;
    double *before; /* array: for each sample, its count in the earlier view */
};

struct overlay overlay_of(const struct view *before, const struct view *after);
void overlay_clear(struct overlay *overlay);
