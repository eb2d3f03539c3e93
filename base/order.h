/* The order in which items would stand if they were sorted, for items that must not move. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The positions of `count` items of `size` bytes, the least item's first. The caller frees them. */
uint32_t *order_of(const void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *));

#define ORDER_OF_ARRAY(array, compare) order_of(array, arrlenu(array), sizeof *(array), compare)
