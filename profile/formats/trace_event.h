/* The Trace Event format, which Perfetto, the Firefox Profiler and speedscope open. A frame is a
 * slice for as long as it stays on its thread's stack. Time off a CPU has one more slice, beneath
 * the leaf, that names the state; so a function's own time is its time on a CPU. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

/* The view's profile must keep its order. See ordered_export_fit() for `warner`. */
void trace_event_write(FILE *stream, const struct view *view, const struct warner *warner);
