/* A view as one self-contained SVG: a still picture, and a viewer that takes over in a browser. */
#pragma once

#include <stdio.h>

#include "flamegraph/options.h"
#include "profile/view.h"

extern const struct flamegraph_options flamegraph_defaults;

/* The same view and options give the same bytes. */
void flamegraph_write(FILE *stream, const struct view *view,
                      const struct flamegraph_options *options);
