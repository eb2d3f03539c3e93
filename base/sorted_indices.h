/* An indirect sort, for items that must not move. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The positions of `count` items of `size` bytes, the least item's first. The caller frees them. */
uint32_t *sorted_indices(const void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *));

#define SORTED_INDICES_OF_ARRAY(array, compare) \
    sorted_indices(array, arrlenu(array), sizeof *(array), compare)
