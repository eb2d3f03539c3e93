/* The daemon's log, on standard error. It never waits for its reader: a line that doesn't fit is
 * dropped, and counted in a later one. */
#pragma once

#include "base/error.h"

extern const struct warner daemon_log;

/* The same for warnings. One that recurs, as a missing symbol's does with each window, is said once
 * an hour. */
extern const struct warner daemon_warner;
