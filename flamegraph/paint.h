/* What colour a frame has. Orange is running, pink is queued and blue is waiting; lightness gives
 * the kind of code. */
#pragma once

#include "flamegraph/picture.h"

/* Stands for a root where a frame of the view is expected. */
#define PAINT_ROOT UINT32_MAX

enum paint_kind {
    PAINT_PROGRAM,
    PAINT_LIBRARY,
    PAINT_JIT,
    PAINT_PYTHON,
    PAINT_JAVA,
    PAINT_JAVASCRIPT,
    PAINT_KERNEL,
    PAINT_WAKER,
    PAINT_GROUP, /* a root or a thread */
    PAINT_TRUNCATED,
    PAINT_KIND_COUNT
};

/* Safe in XML. */
struct paint_text {
    char text[32];
};

static inline uint32_t paint_frame_of(const struct box *box)
{
    return box->depth ? box->frame : PAINT_ROOT;
}

/* Whether part of the box is running, or has no state. Sums of fractions may differ by rounding. */
static inline bool paint_has_running(const struct box *box)
{
    return box->queued + box->waiting < box->total * (1 - 1e-12);
}

enum paint_kind paint_kind(const struct picture *picture, uint32_t frame);

/* The kind's CSS class. */
const char *paint_kind_class(enum paint_kind kind);

/* The CSS classes of a frame's <g>, whose rects have class "r" (running), "q" (queued) or "w"
 * (waiting). Add "inlined" where most of a box's weight was inlined. */
struct paint_text paint_class(const struct picture *picture, uint32_t frame);

/* The `fill` attribute of a frame's rects under one of flamegraph.pl's palettes, or else empty. */
struct paint_text paint_fill(const struct picture *picture, uint32_t frame);

/* Those two as the attributes `class` and `fill`, for the viewer. */
void paint_write_attributes(const struct picture *picture, uint32_t frame);

/* Whether most of its weight was inlined, or folded text says that it was. */
bool paint_is_inlined(const struct picture *picture, const struct box *box);

/* CSS for the colours: dark as the reader prefers, or as the root's class "light" or "dark" says.
 */
void paint_write_style(FILE *stream);
