#include "base/interner.h"

#include <string.h>

#include "base/array.h"

enum { CHUNK_SIZE = 64 * 1024, SMALL_CHUNKS = 16, ALIGNMENT = 4 };

static char *new_chunk(struct interner *interner, size_t size)
{
    char *chunk = memory_allocate_dense(size);
    arrput(interner->chunks, chunk);
    return chunk;
}

static char *reserve(struct interner *interner, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > CHUNK_SIZE / 8)
        return new_chunk(interner, size);
    if (size > interner->free_size) {
        interner->free_size =
            arrlenu(interner->chunks) < SMALL_CHUNKS ? CHUNK_SIZE : MEMORY_HUGE_PAGE;
        interner->free_space = new_chunk(interner, interner->free_size);
    }
    char *space = interner->free_space;
    interner->free_space += size;
    interner->free_size -= size;
    return space;
}

static uint32_t add_hashed(struct interner *interner, const void *bytes, size_t size, uint64_t hash)
{
    if (size == 0)
        bytes = ""; /* an empty array is NULL, which memcmp() and memcpy() must not be given */
    struct id_probe probe = id_index_probe(&interner->index, hash);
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

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    return add_hashed(interner, bytes, size, hash_bytes(bytes, size));
}

const char *interner_keep(struct interner *interner, const char *text)
{
    uint32_t id = interner_add(interner, text, strlen(text));
    return interner->entries[id].bytes;
}

static void hash_and_prefetch(const struct interner *interner, const struct interned *items,
                              size_t count, uint64_t *hashes)
{
    const struct id_index *index = &interner->index;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(items[i].bytes, items[i].size);
        if (index->slots)
            __builtin_prefetch(&index->slots[id_index_probe(index, hashes[i]).position]);
    }
    uint32_t ids[INTERNER_BATCH];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct id_probe probe = id_index_probe(index, hashes[i]);
        if (id_index_next(index, &probe, &ids[found]))
            __builtin_prefetch(&interner->entries[ids[found++]]);
    }
    for (size_t i = 0; i < found; i++) {
        const struct interned *entry = &interner->entries[ids[i]];
        __builtin_prefetch(entry->bytes);
        __builtin_prefetch((const char *)entry->bytes + entry->size);
    }
}

void interner_add_batch(struct interner *interner, const struct interned *items, size_t count,
                        uint32_t *ids)
{
    uint64_t hashes[INTERNER_BATCH];
    hash_and_prefetch(interner, items, count, hashes);
    for (size_t i = 0; i < count; i++)
        ids[i] = add_hashed(interner, items[i].bytes, items[i].size, hashes[i]);
}

void interner_add_lists(struct interner *interner, const uint32_t *lists, const size_t *starts,
                        size_t count, uint32_t *ids)
{
    struct interned items[INTERNER_BATCH];
    for (size_t i = 0; i < count; i++)
        items[i] = (struct interned){lists ? (const void *)(lists + starts[i]) : "",
                                     (starts[i + 1] - starts[i]) * sizeof *lists};
    if (count > 0)
        interner_add_batch(interner, items, count, ids);
}

void interner_prefetch(const struct interner *interner, const struct interned *items, size_t count)
{
    uint64_t hashes[INTERNER_BATCH];
    hash_and_prefetch(interner, items, count, hashes);
}

size_t interner_count(const struct interner *interner)
{
    return arrlenu(interner->entries);
}

void interner_clear(struct interner *interner)
{
    array_free_texts(&interner->chunks);
    arrfree(interner->entries);
    id_index_clear(&interner->index);
    *interner = (struct interner){0};
}
