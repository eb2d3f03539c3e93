#include "base/id_index.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

enum { FIRST_CAPACITY = 16 };

uint64_t hash_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

static void place(struct id_index *index, struct id_slot slot)
{
    size_t position = slot.hash & index->mask;
    while (index->slots[position].id_plus_one)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

static void grow(struct id_index *index)
{
    struct id_slot *old = index->slots;
    size_t old_capacity = old ? index->mask + 1 : 0;
    size_t capacity = old ? old_capacity * 2 : FIRST_CAPACITY;
    index->slots = memory_allocate_dense(capacity * sizeof *index->slots);
    memset(index->slots, 0, capacity * sizeof *index->slots);
    index->mask = capacity - 1;
    /* Packed first, as a branch on each slot would be mispredicted (`make bench ONLY=svg`). */
    size_t count = 0;
    for (size_t i = 0; i < old_capacity; i++) {
        old[count] = old[i];
        count += old[i].id_plus_one != 0;
    }
    for (size_t i = 0; i < count; i++)
        place(index, old[i]);
    free(old);
}

void id_index_insert(struct id_index *index, const struct id_probe *probe, uint32_t id)
{
    if (index->used * 2 >= index->mask)
        grow(index);
    place(index, (struct id_slot){probe->hash, id + 1});
    index->used++;
}

void id_index_clear(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}
