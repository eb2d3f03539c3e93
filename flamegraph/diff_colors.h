/* How a differential graph shows a frame's change in share. */
#pragma once

#include "flamegraph/picture.h"

/* The box's colour, as a class of paint.c. */
const char *diff_colors_class(const struct picture *picture, const struct box *box);

/* The lines that end the box's <title>. */
void diff_colors_write_details(const struct picture *picture, const struct box *box);

/* The attribute that tells the viewer where the colours change. */
void diff_colors_write_steps(const struct picture *picture);

enum { DIFF_LEGEND_WIDTH = 376, DIFF_LEGEND_DESCENT = 12 };

/* The scale of colours, with its words on the baseline `y`. */
void diff_colors_write_legend(const struct picture *picture, int left, int y);
