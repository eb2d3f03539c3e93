/* Counts and cuts text by characters, so that none is split. */
#pragma once

#include <stdbool.h>

static inline bool utf8_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static inline int utf8_length(const char *text)
{
    int length = 0;
    for (; *text; text++)
        length += !utf8_continues(*text);
    return length;
}

/* What follows the first `count` characters. */
static inline const char *utf8_skip(const char *text, int count)
{
    for (; *text && (count > 0 || utf8_continues(*text)); text++)
        count -= !utf8_continues(*text);
    return text;
}
