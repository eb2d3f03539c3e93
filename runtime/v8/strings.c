#include "runtime/v8/strings.h"

/* Parts of a string's type. */
enum { FIRST_OTHER_TYPE = 0x80, SHAPE_MASK = 7, IS_NARROW = 8, IS_UNCACHED = 0x10 };
enum shape { SEQUENTIAL, JOINED, EXTERNAL, SLICED, THIN = 5 };

/* After the length come the characters, or else two fields whose meaning goes by the shape. */
enum { LENGTH = 12, FIRST = 16, SECOND = 24 };

enum { MOST_INDIRECTIONS = 4, MOST_PIECES = 64 };

bool v8_strings_is_string(struct v8_memory memory, uint64_t value)
{
    return (uint32_t)v8_type(memory, value) < FIRST_OTHER_TYPE;
}

static size_t length_of(struct v8_memory memory, uint64_t string)
{
    return v8_number(memory, string, LENGTH, sizeof(uint32_t));
}

struct remote_text v8_strings_locate(struct v8_memory memory, uint64_t string)
{
    size_t length = length_of(memory, string), skipped = 0;
    for (int i = 0; i < MOST_INDIRECTIONS && v8_strings_is_string(memory, string); i++) {
        int32_t type = v8_type(memory, string);
        enum shape shape = type & SHAPE_MASK;
        bool is_wide = !(type & IS_NARROW);
        uint64_t second = v8_number(memory, string, SECOND, sizeof second);
        if (shape == SEQUENTIAL || (shape == EXTERNAL && !(type & IS_UNCACHED)))
            return (struct remote_text){(shape == EXTERNAL ? second : string - 1 + FIRST) +
                                            (skipped << is_wide),
                                        length, is_wide};
        if (shape == EXTERNAL || (shape == JOINED && length_of(memory, v8_follow(memory, second))))
            break;
        skipped += shape == SLICED ? v8_small_integer(second) : 0;
        string = v8_field(memory, string, FIRST);
    }
    return (struct remote_text){0};
}

void v8_strings_read(struct v8_memory memory, uint64_t string, char *text, size_t size)
{
    uint64_t pending[MOST_PIECES + 1] = {string};
    *text = '\0';
    for (size_t count = 1, taken = 0; count && taken < MOST_PIECES; taken++) {
        uint64_t piece = pending[--count];
        if (v8_strings_is_string(memory, piece) &&
            (v8_type(memory, piece) & SHAPE_MASK) == JOINED) {
            pending[count++] = v8_field(memory, piece, SECOND);
            pending[count++] = v8_field(memory, piece, FIRST);
        } else {
            unicode_append(memory.remote, v8_strings_locate(memory, piece), text, size);
        }
    }
}
