/* A hash index over records that live in the caller's array. It holds only hashes and positions,
 * so interning a string, a location or a stack costs one probe and no allocation of its own:
 *
 *     struct id_probe probe = id_index_probe(&index, hash);
 *     for (uint32_t id; id_index_next(&index, &probe, &id);)
 *         if (same(records[id], wanted))
 *             return id;
 *     id_index_insert(&index, &probe, new_id);
 *
 * A zeroed index is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct id_index {
    struct id_slot *slots;
    size_t mask;
    size_t used;
};

struct id_probe {
    uint32_t hash;
    size_t position;
};

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first * 0x9e3779b97f4a7c15U + second) * 0xd6e8feb86659fd93U;
    return mixed ^ (mixed >> 32);
}

static inline struct id_probe id_index_probe(const struct id_index *index, uint64_t hash)
{
    return (struct id_probe){(uint32_t)hash, (uint32_t)hash & index->mask};
}

/* Gives the next id that was stored with the probe's hash; false when there are no more. */
static inline bool id_index_next(const struct id_index *index, struct id_probe *probe, uint32_t *id)
{
    while (index->slots && index->slots[probe->position].id_plus_one) {
        struct id_slot slot = index->slots[probe->position];
        probe->position = (probe->position + 1) & index->mask;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

void id_index_insert(struct id_index *index, const struct id_probe *probe, uint32_t id);

/* Frees the slots and leaves the index empty. */
void id_index_clear(struct id_index *index);
