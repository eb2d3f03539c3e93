#include "runtime/python/objects.h"

#include <string.h>
#include <sys/param.h>

#include "base/utf8.h"

enum { WORD = sizeof(uint64_t), LONGEST_KEY = 48, MOST_CHARACTERS = 1024, MOST_ITEMS = 1 << 17 };

/* Words after an object's header. */
enum { SIZE = 0, TYPE_NAME = 1, TYPE_SIZE = 2, TYPE_FLAGS = 19, TYPE_DICTIONARY_AT = 34 };
enum { STRING_STATE = 2, BYTES_DATA = 2, DICTIONARY_KEYS = 2, DICTIONARY_VALUES = 3 };

enum { HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICTIONARY = 1 << 4 };

uint64_t python_number(struct python_memory memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return remote_read_all(memory.remote, address, &number, size) ? number : 0;
}

uint64_t python_type(struct python_memory memory, uint64_t object)
{
    return object ? python_word(memory, object + memory.layout->header - WORD) : 0;
}

bool python_type_is(struct python_memory memory, uint64_t type, const char *name)
{
    char found[LONGEST_KEY];
    size_t size = strlen(name) + 1;
    uint64_t text = python_member(memory, type, TYPE_NAME);
    return text && remote_read_all(memory.remote, text, found, size) &&
           memcmp(found, name, size) == 0;
}

bool python_text(struct python_memory memory, uint64_t string, char *text, size_t size)
{
    enum { WIDTH = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    const struct python_layout *layout = memory.layout;
    unsigned shift = layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
    uint64_t state = python_member(memory, string, STRING_STATE) >> shift;
    size_t width = state & WIDTH, length = python_member(memory, string, SIZE);
    *text = '\0';
    if (!(state & IS_COMPACT) || (width != 1 && width != 2 && width != 4))
        return false;
    /* Before 3.12 there is a pointer to wide characters, and if it is not ASCII their count. */
    size_t words = state & IS_ASCII ? 3 + (layout->minor < 12) : 5 + 2 * (layout->minor < 12);
    unsigned char data[MOST_CHARACTERS * sizeof(uint32_t)];
    length = MIN(length, MIN(size, (size_t)MOST_CHARACTERS));
    if (!remote_read_all(memory.remote, string + layout->header + words * WORD, data,
                         length * width))
        return false;
    char *end = text;
    for (size_t i = 0; i < length && end + UTF8_LONGEST < text + size; i++) {
        uint32_t character = 0;
        memcpy(&character, data + i * width, width);
        end = utf8_put(end, character);
    }
    *end = '\0';
    return true;
}

size_t python_bytes(struct python_memory memory, uint64_t object, void *bytes, size_t size)
{
    size = MIN(size, python_member(memory, object, SIZE));
    return remote_read(memory.remote, object + memory.layout->header + (size_t)BYTES_DATA * WORD,
                       bytes, size);
}

/* The keys have a header, then a hash table, then their entries in order of arrival. */
static struct python_items items_of(struct python_memory memory, uint64_t keys, uint64_t values)
{
    struct python_items items = {.entry_size = sizeof(struct python_item)};
    if (!keys)
        return items;
    if (memory.layout->minor < 11) {
        enum { SLOTS = 8, COUNT = 32, TABLE = 40 };
        uint64_t slots = python_word(memory, keys + SLOTS);
        items.count = python_word(memory, keys + COUNT);
        items.entries = keys + TABLE +
                        slots * (slots <= UINT8_MAX    ? 1
                                 : slots <= UINT16_MAX ? 2
                                                       : 4);
    } else {
        enum { TABLE_SIZE_BITS = 9, HAS_STRING_KEYS = 10, COUNT = 24, TABLE = 32 };
        items.count = python_word(memory, keys + COUNT);
        items.entries =
            keys + TABLE + (UINT64_C(1) << python_number(memory, keys + TABLE_SIZE_BITS, 1) % 64);
        items.entry_size -= python_number(memory, keys + HAS_STRING_KEYS, 1) ? WORD : 0;
    }
    items.count = MIN(items.count, (size_t)MOST_ITEMS);
    items.values = values;
    /* The values then begin with how many there is room for. */
    if (values && memory.layout->minor >= 13) {
        items.count = MIN(items.count, python_number(memory, values, 1));
        items.values += WORD;
    }
    return items;
}

struct python_items python_items_of(struct python_memory memory, uint64_t dictionary)
{
    return items_of(memory, python_member(memory, dictionary, DICTIONARY_KEYS),
                    python_member(memory, dictionary, DICTIONARY_VALUES));
}

bool python_items_next(struct python_memory memory, struct python_items *items,
                       struct python_item *item)
{
    while (items->next < items->count) {
        size_t index = items->next++;
        *item = (struct python_item){0};
        if (!remote_read_all(memory.remote, items->entries + index * items->entry_size,
                             (char *)(item + 1) - items->entry_size, items->entry_size))
            return false;
        if (items->values)
            item->value = python_word(memory, items->values + index * WORD);
        if (item->key && item->value)
            return true;
    }
    return false;
}

static uint64_t find(struct python_memory memory, struct python_items items, const char *key)
{
    char text[LONGEST_KEY];
    for (struct python_item item; python_items_next(memory, &items, &item);)
        if (python_member(memory, item.key, SIZE) == strlen(key) &&
            python_text(memory, item.key, text, sizeof text) && strcmp(text, key) == 0)
            return item.value;
    return 0;
}

uint64_t python_lookup(struct python_memory memory, uint64_t dictionary, const char *key)
{
    return find(memory, python_items_of(memory, dictionary), key);
}

/* A managed dictionary, or the values that stand in for it, is found just before its object. */
static struct python_items attributes_of(struct python_memory memory, uint64_t object)
{
    enum { DICTIONARY_BEFORE = 24, FREE_THREADED_BEFORE = 8, VALUES_BEFORE = 32, IS_VALID = 3 };
    const struct python_layout *layout = memory.layout;
    uint64_t type = python_type(memory, object), flags = python_member(memory, type, TYPE_FLAGS);
    if (layout->minor < 11 || !(flags & HAS_MANAGED_DICTIONARY)) {
        int64_t offset = (int64_t)python_member(memory, type, TYPE_DICTIONARY_AT);
        return python_items_of(memory, offset > 0 ? python_word(memory, object + offset) : 0);
    }
    uint64_t values = 0, dictionary = python_word(memory, object - (layout->is_free_threaded
                                                                        ? FREE_THREADED_BEFORE
                                                                        : DICTIONARY_BEFORE));
    if (layout->minor == 11) {
        values = python_word(memory, object - VALUES_BEFORE);
    } else if (layout->minor == 12) {
        values = dictionary & 1 ? dictionary + 1 : 0;
    } else if (flags & HAS_INLINE_VALUES) {
        uint64_t inside = object + python_member(memory, type, TYPE_SIZE);
        values = python_number(memory, inside + IS_VALID, 1) ? inside : 0;
    }
    return values ? items_of(memory, python_field(memory, type, PY_TYPE_KEYS), values)
                  : python_items_of(memory, dictionary);
}

uint64_t python_attribute(struct python_memory memory, uint64_t object, const char *name)
{
    return object ? find(memory, attributes_of(memory, object), name) : 0;
}
