/* A layer is the viewer's data for one view of the profile: its frames, a prefix tree, and the
 * stacks that end in that. viewer/layer.js reads it. */
#pragma once

#include "flamegraph/picture.h"

/* Writes that of the picture's view, with about `budget` bytes of stacks. */
void layer_write(const struct picture *picture, struct stack_partition *partition, size_t budget);
