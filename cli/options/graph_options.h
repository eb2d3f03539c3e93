/* flamegraph.pl's flags, turned into the options of our own flame graph. */
#pragma once

#include <argp.h>

#include "flamegraph/flamegraph.h"

struct graph_options {
    struct flamegraph_options style; /* complete after graph_options_finish() */
    const char *scheme;              /* NULL if none was named */
    bool is_random, keeps_palette, has_min_width;
    struct palette *palette;
    double *before; /* array */
};

/* An argp child whose input is a zeroed `struct graph_options`. */
extern const struct argp graph_options_argp;

/* Fits the style to the view that it will draw. With --cp, reads and rewrites palette.map. */
bool graph_options_finish(struct graph_options *graph, const struct view *view,
                          struct error *error);

void graph_options_clear(struct graph_options *graph);
