#include "base/interner_prefetch.h"

void interner_prefetch(const struct interner *interner, const struct interned *items, size_t count)
{
    const struct id_index *index = &interner->index;
    if (!index->slots)
        return;
    struct id_probe probes[INTERNER_BATCH];
    for (size_t i = 0; i < count; i++) {
        probes[i] = id_index_probe(index, hash_bytes(items[i].bytes, items[i].size));
        __builtin_prefetch(&index->slots[probes[i].position]);
    }
    uint32_t ids[INTERNER_BATCH];
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (id_index_next(index, &probes[i], &ids[found]))
            __builtin_prefetch(&interner->entries[ids[found++]]);
    for (size_t i = 0; i < found; i++) {
        const struct interned *entry = &interner->entries[ids[i]];
        __builtin_prefetch(entry->bytes);
        __builtin_prefetch((const char *)entry->bytes + entry->size);
    }
}
