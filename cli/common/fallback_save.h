/* Saves a recording elsewhere when its output file cannot be written, so that it is not lost. */
#pragma once

#include "profile/view.h"

/* Saves the samples as a pprof file called `stem`, in a new temporary folder, and prints its
 * path. */
bool fallback_save(const struct view *view, const char *stem);
