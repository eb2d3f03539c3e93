/* Samples cannot be taken again, so if their file failed they go where there may still be room. */
#pragma once

#include "profile/view.h"

/* Saves them as a pprof file called `stem`, in a new folder, and says where. */
bool fallback_save(const struct view *view, const char *stem);
