#include "base/interner.h"

#include <string.h>

#include "base/array.h"

enum { CHUNK_SIZE = 64 * 1024, ALIGNMENT = 4 };

static char *new_chunk(struct interner *interner, size_t size)
{
    char *chunk = memory_resize(NULL, size);
    arrput(interner->chunks, chunk);
    return chunk;
}

static char *reserve(struct interner *interner, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > CHUNK_SIZE / 8)
        return new_chunk(interner, size);
    if (size > interner->free_size) {
        interner->free_space = new_chunk(interner, CHUNK_SIZE);
        interner->free_size = CHUNK_SIZE;
    }
    char *space = interner->free_space;
    interner->free_space += size;
    interner->free_size -= size;
    return space;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    if (size == 0)
        bytes = ""; /* an empty array is NULL, which memcmp() and memcpy() must not be given */
    struct id_probe probe = id_index_probe(&interner->index, hash_bytes(bytes, size));
    for (uint32_t id; id_index_next(&interner->index, &probe, &id);) {
        const struct interned *entry = &interner->entries[id];
        if (entry->size == size && memcmp(entry->bytes, bytes, size) == 0)
            return id;
    }
    char *copy = reserve(interner, size + 1);
    memcpy(copy, bytes, size);
    copy[size] = '\0';
    uint32_t id = (uint32_t)arrlenu(interner->entries);
    arrput(interner->entries, ((struct interned){copy, size}));
    id_index_insert(&interner->index, &probe, id);
    return id;
}

size_t interner_count(const struct interner *interner)
{
    return arrlenu(interner->entries);
}

void interner_clear(struct interner *interner)
{
    array_each(chunk, interner->chunks)
        free(*chunk);
    arrfree(interner->chunks);
    arrfree(interner->entries);
    id_index_clear(&interner->index);
    *interner = (struct interner){0};
}
