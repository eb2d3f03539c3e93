#include "runtime/unicode.h"

#include <string.h>
#include <sys/param.h>

#include "base/utf8.h"

enum { MOST_UNITS = 1024, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400 };

void unicode_append(struct remote remote, struct remote_text source, char *text, size_t size)
{
    uint16_t units[MOST_UNITS];
    size_t length = MIN(source.length, MIN(size, (size_t)MOST_UNITS));
    if (!remote_read_all(remote, source.address, units, length << source.is_wide))
        return;
    char *end = text + strlen(text);
    for (size_t i = 0; i < length && end + UTF8_LONGEST < text + size; i++) {
        uint32_t character = source.is_wide ? units[i] : ((unsigned char *)units)[i];
        if (character - HIGH_SURROGATE < SURROGATES && i + 1 < length &&
            (uint32_t)units[i + 1] - LOW_SURROGATE < SURROGATES)
            character =
                0x10000 + (character - HIGH_SURROGATE) * SURROGATES + units[++i] - LOW_SURROGATE;
        end = utf8_put(end, character);
    }
    *end = '\0';
}
