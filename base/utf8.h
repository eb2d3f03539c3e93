/* Counts and cuts text by characters, so that none is split. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { UTF8_LONGEST = 4 };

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

/* Writes a code point, and gives its end. Unlike wcrtomb(), it needs no locale and takes no lock.
 */
static inline char *utf8_put(char *to, uint32_t character)
{
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)((more ? 0xff80U >> more : 0) | character >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return to;
}
