/* How wide text is, in a monospaced font's columns. The reader's fonts are unknown, so every
 * character from U+1000 on but the ellipsis counts twice, as Chinese ones and emoji do.
 * viewer/draw.js has the same rule. */
#pragma once

#include "base/text.h"
#include "base/utf8.h"

/* Of the character that starts at this byte, or 0 within one. */
static inline int columns_at(const char *at)
{
    if ((unsigned char)*at < 0xe1)
        return !utf8_continues(*at);
    return text_starts_with(at, "…") ? 1 : 2;
}

static inline long columns_of(const char *text)
{
    long columns = 0;
    for (; *text; text++)
        columns += columns_at(text);
    return columns;
}

/* What follows the characters that fit in `room`. */
static inline const char *columns_skip(const char *text, long room)
{
    while (*text && (room -= columns_at(text)) >= 0)
        text++;
    return text;
}
