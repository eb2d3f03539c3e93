/* A view as one self-contained SVG: a still picture, and a viewer that takes over in a browser. */
#pragma once

#include <stdio.h>

#include "flamegraph/options.h"
#include "profile/view_diff.h"

extern const struct flamegraph_options flamegraph_defaults;

/* The same view and options give the same bytes. */
void flamegraph_write(FILE *stream, const struct view *view,
                      const struct flamegraph_options *options);

/* Draws the second side, coloured by its change from the first. */
void flamegraph_write_diff(FILE *stream, const struct view_runs sides[2], char *const names[2],
                           struct flamegraph_options options);
