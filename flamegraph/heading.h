/* The heading of a flame graph: the title, the facts of the recording, and the legend. */
#pragma once

#include "flamegraph/picture.h"

/* Returns the height that it takes. */
int heading_write(const struct picture *picture);
