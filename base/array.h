/* Growable arrays: stb_ds's arrput(), arrlenu(), arrfree() and so on, on our allocator.
 * An empty array is a NULL pointer. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

#define STBDS_REALLOC(context, block, size) memory_resize(block, size)
#define STBDS_FREE(context, block) free(block)
#include <stb/stb_ds.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* `item` points to each element in turn. The array must not grow meanwhile. */
#define array_each(item, array) \
    for (__typeof__(&*(array)) item = (array); item && item < (array) + arrlenu(array); item++)

/* Keeps the storage. */
#define array_clear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

#define array_sort(array, compare) \
    ((array) ? qsort(array, arrlenu(array), sizeof *(array), compare) : (void)0)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* For SCOPED(array_free). */
static inline void array_free(void *variable)
{
    char *array = *(void **)variable;
    arrfree(array);
}
