/* The timeline of a recording, above its frames: threads on a CPU, queued and waiting, and the
 * episodes. */
#pragma once

#include "flamegraph/picture.h"

/* The profile's runs, made coarser if there are too many for a picture. An array that the caller
 * frees, which is empty if the profile keeps no order. */
struct weighed_run *strip_find_runs(const struct profile *profile);

/* Draws the picture's runs. Returns the height that it takes. */
int strip_write(const struct picture *picture, int top);
