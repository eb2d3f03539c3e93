/* The heading of a flame graph: the title, the findings, the facts of the recording, the legend and
 * the timeline. */
#pragma once

#include "flamegraph/picture.h"

/* Returns the height that it takes. */
int heading_write(const struct picture *picture);
