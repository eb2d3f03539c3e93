#include "base/sorted_indices.h"

#include <stdlib.h>

#include "base/memory.h"

struct items {
    const char *bytes;
    size_t size;
    int (*compare)(const void *, const void *);
};

static int compare_at(const void *left, const void *right, void *context)
{
    const struct items *items = context;
    return items->compare(items->bytes + *(const uint32_t *)left * items->size,
                          items->bytes + *(const uint32_t *)right * items->size);
}

uint32_t *sorted_indices(const void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *))
{
    uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_at, &(struct items){items, size, compare});
    return order;
}
