/* Embeds the stacks in the SVG, for the viewer to lay out anew. viewer/data.js reads them. */
#pragma once

#include "flamegraph/picture.h"

void data_write(const struct picture *picture, struct stack_partition *partition);
