/* speedscope's JSON. Where the order is kept, each thread is a sampled profile in order of time.
 * Otherwise there is one, with each distinct stack once. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

/* See ordered_export_fit() for `warner`. */
void speedscope_write(FILE *stream, const struct view *view, const struct warner *warner);
