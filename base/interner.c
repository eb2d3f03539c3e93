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

uint32_t interner_append(struct interner *interner, const void *bytes, size_t size)
{
    char *copy = reserve(interner, size + 1);
    if (size > 0)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    arrput(interner->entries, ((struct interned){copy, size}));
    return (uint32_t)arrlenu(interner->entries) - 1;
}

static void index_appended(struct interner *interner)
{
    for (size_t id = interner->index.used; id < arrlenu(interner->entries); id++) {
        struct interned entry = interner->entries[id];
        struct id_probe probe =
            id_index_probe(&interner->index, hash_bytes(entry.bytes, entry.size));
        id_index_insert(&interner->index, &probe, (uint32_t)id);
    }
}

/* An empty array is NULL, which memcmp() must not be given. */
static bool holds(const struct interned *entry, const void *bytes, size_t size)
{
    return entry->size == size && (size == 0 || memcmp(entry->bytes, bytes, size) == 0);
}

static uint32_t add_hashed(struct interner *interner, const void *bytes, size_t size, uint64_t hash)
{
    struct id_probe probe = id_index_probe(&interner->index, hash);
    for (uint32_t id; id_index_next(&interner->index, &probe, &id);)
        if (holds(&interner->entries[id], bytes, size))
            return id;
    uint32_t id = interner_append(interner, bytes, size);
    id_index_insert(&interner->index, &probe, id);
    return id;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    index_appended(interner);
    return add_hashed(interner, bytes, size, hash_bytes(bytes, size));
}

const char *interner_keep(struct interner *interner, const char *text)
{
    uint32_t id = interner_add(interner, text, strlen(text));
    return interner->entries[id].bytes;
}

/* Gives each item's hash, and as a guess at its id the first with that hash, or else 0. */
static void guess_ids(const struct interner *interner, const struct interned *items, size_t count,
                      uint64_t *hashes, uint32_t *ids)
{
    const struct id_index index = interner->index;
    const struct interned *entries = interner->entries;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(items[i].bytes, items[i].size);
        __builtin_prefetch(&index.slots[id_index_probe(&index, hashes[i]).position]);
    }
    for (size_t i = 0; i < count; i++) {
        struct id_probe probe = id_index_probe(&index, hashes[i]);
        if (!id_index_next(&index, &probe, &ids[i]))
            ids[i] = 0;
        __builtin_prefetch(&entries[ids[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(entries[ids[i]].bytes);
        __builtin_prefetch((const char *)entries[ids[i]].bytes + entries[ids[i]].size);
    }
}

void interner_add_batch(struct interner *interner, const struct interned *items, size_t count,
                        uint32_t *ids)
{
    if (count == 0)
        return;
    if (!interner->entries)
        interner_append(interner, items->bytes, items->size); /* so that 0 is an id */
    index_appended(interner);
    uint64_t hashes[INTERNER_BATCH];
    guess_ids(interner, items, count, hashes, ids);
    for (size_t i = 0; i < count; i++)
        if (!holds(&interner->entries[ids[i]], items[i].bytes, items[i].size))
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
    uint32_t ids[INTERNER_BATCH];
    if (interner->index.used > 0)
        guess_ids(interner, items, count, hashes, ids);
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
