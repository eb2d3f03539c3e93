/* A view as one self-contained SVG: a still picture, and a viewer that takes over in a browser. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

/* Lengths are in pixels. */
struct flamegraph_options {
    const char *title; /* NULL for the profile's command */
    int width, row_height;
    double font_size;
    double min_width; /* narrower frames appear only on zooming */

    /* Makes the graph differential: an earlier count for each of the profile's samples. Widths stay
     * the view's own, and colours give the change in share. NULL for a plain graph. */
    const double *before;
    bool draws_vanished; /* also draw, to the right, the stacks that have only an earlier count */
};

extern const struct flamegraph_options flamegraph_defaults;

/* The same view and options give the same bytes. */
void flamegraph_write(FILE *stream, const struct view *view,
                      const struct flamegraph_options *options);
