/* How a flame graph is to be drawn. */
#pragma once

#include "flamegraph/palettes.h"

/* A stretch of a recording to mark on its timeline. */
struct flamegraph_episode {
    int64_t start, end; /* nanoseconds from the profile's start */
    char *function, *text;
};

/* What has been found out about the profile. */
struct flamegraph_insights {
    char **findings;                     /* array of sentences for the heading */
    struct flamegraph_episode *episodes; /* array, in order of time */
};

/* Lengths are in pixels. */
struct flamegraph_options {
    const char *title;            /* NULL for the profile's command */
    const char *subtitle, *notes; /* NULL for none */
    const char *when;             /* NULL for the profile's start */
    const char *count_name;       /* NULL for samples, faults or the profile's unit */
    const char *name_type; /* put before the name of the frame under the pointer; may be NULL */
    const char *font_type; /* a font family; NULL for monospace */
    double font_width;     /* a character's mean width in ems; 0 for the font's usual one */
    int width, row_height;
    double font_size;
    double min_width;          /* narrower frames appear only on zooming */
    bool min_width_is_percent; /* of the full width; see flamegraph_min_pixels() */

    bool inverted;    /* the root is at the top */
    bool reverse;     /* stacks are merged from the leaf, which stands on the root */
    bool flamechart;  /* samples stay in order, the first at the left; only neighbours merge */
    bool sorts_lines; /* order frames as sorted folded lines would be, not by name */
    bool negate;      /* a differential graph swaps its hues */
    double factor;    /* multiplies every count that is shown */
    double total;     /* the count that the root and 100% stand for, if above the samples' sum */

    struct flamegraph_insights insights; /* borrowed */
    bool has_no_switches; /* the viewer may not choose other samples or frames, as a page does that
                           */

    const struct palette *palette; /* NULL for colours by state and kind of code */
    const char *background;        /* "#rrggbb", or NULL for the theme's */

    /* Makes the graph differential: an earlier count for each of the profile's samples. Widths stay
     * the view's own, and colours give the change in share. NULL for a plain graph. */
    const double *before;
    bool draws_vanished; /* also draw, to the right, the stacks that have only an earlier count */
};

/* At each side of the frames, as in flamegraph.pl. */
enum { FLAMEGRAPH_MARGIN = 10 };

static inline double flamegraph_min_pixels(const struct flamegraph_options *options)
{
    double span = options->width - 2 * FLAMEGRAPH_MARGIN;
    return options->min_width * (options->min_width_is_percent ? span / 100 : 1);
}
