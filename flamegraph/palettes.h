/* Colours chosen by a frame's name, in the schemes that flamegraph.pl's --colors names. A colour is
 * 0xRRGGBB, and is light enough for black text. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

#define PALETTE_NAMES                                                                         \
    "hot, mem, io, wakeup, chain, java, js, perl, red, green, blue, aqua, yellow, purple or " \
    "orange"

struct palette;

/* NULL if there is no such scheme. Another seed gives each name another shade. */
struct palette *palette_create(const char *scheme, uint64_t seed);
void palette_destroy(struct palette *palette);
DECLARE_OWNED(palette);

/* `frame` is NULL for a root. */
uint32_t palette_colour(const struct palette *palette, const struct view_frame *frame);

/* Fixes the colour of a name, unless it is fixed already. */
void palette_pin(struct palette *palette, const char *name, uint32_t colour);

/* Pins the colours in a file of lines "NAME->rgb(R,G,B)". Fails at any other line. */
bool palette_read_map(struct palette *palette, FILE *stream, const char *path, struct error *error);

/* Writes the pinned colours in that form. */
void palette_write_map(const struct palette *palette, FILE *stream);
