#include "base/text.h"

#include <stdint.h>

#include "base/memory.h"
#include "base/scope.h"

static const char replacement[] = "\xef\xbf\xbd";

/* The length of the UTF-8 sequence at `bytes`, or 0 if there is none. mbrtowc() would need a UTF-8
 * locale, which a bare host or a static binary lacks. */
static size_t decode(const unsigned char *bytes, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_harmless(uint32_t character)
{
    bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool changes_layout = (character >= 0x2028 && character <= 0x202e) ||
                          (character >= 0x2066 && character <= 0x2069);
    return !is_control && !changes_layout && character != 0xfffe && character != 0xffff;
}

char *text_clean(const char *text)
{
    char *clean = memory_resize(NULL, strlen(text) * (sizeof replacement - 1) + 1);
    char *end = clean;
    while (*text) {
        if (*text >= ' ' && *text <= '~') {
            *end++ = *text++;
            continue;
        }
        uint32_t character;
        size_t length = decode((const unsigned char *)text, &character);
        if (length && is_harmless(character))
            end = mempcpy(end, text, length);
        else
            end = stpcpy(end, replacement);
        text += length ? length : 1;
    }
    *end = '\0';
    return clean;
}

char *text_clean_command(const char *command)
{
    SCOPED(pointer_free) char *line = memory_copy_text(command);
    for (char *at = line; (at = strpbrk(at, "\t\n\v\f\r"));)
        *at = ' ';
    return text_clean(line);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_path_within(const char *directory, const char *path)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    bool is_within = strncmp(path, directory, length) == 0 && strchr("/", path[length]);
    return is_within ? path + length : NULL;
}

bool text_list_has(const char *list, const char *word)
{
    SCOPED(pointer_free) char *all = memory_format(",%s,", list);
    SCOPED(pointer_free) char *one = memory_format(",%s,", word);
    return strstr(all, one);
}
