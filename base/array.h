/* Growable arrays: stb_ds's arrput(), arrlenu(), arrfree() and so on, on our allocator.
 * An empty array is a NULL pointer. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

#define STBDS_REALLOC(context, block, size) memory_resize(block, size)
#define STBDS_FREE(context, block) free(block)
#include <stb/stb_ds.h>
#include <string.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* `item` points to each element in turn. The array must not grow meanwhile. */
#define array_each(item, array) \
    for (__typeof__(&*(array)) item = (array); item && item < (array) + arrlenu(array); item++)

/* Keeps the storage. */
#define array_clear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

#define array_sort(array, compare) \
    ((array) ? qsort(array, arrlenu(array), sizeof *(array), compare) : (void)0)

/* An element of a sorted array, or NULL. */
#define array_find(array, key, compare)                                                          \
    ((__typeof__(array))((array) ? bsearch(key, array, arrlenu(array), sizeof *(array), compare) \
                                 : NULL))

/* Adds the elements of the array `more`. */
#define array_extend(array, more)                                                               \
    (arrlenu(more)                                                                              \
         ? (void)memcpy(arraddnptr(array, arrlenu(more)), more, arrlenu(more) * sizeof *(more)) \
         : (void)0)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* For SCOPED(array_free). */
static inline void array_free(void *variable)
{
    char *array = *(void **)variable;
    arrfree(array);
}

/* Likewise, for an array of strings that it owns. */
static inline void array_free_texts(char ***variable)
{
    array_each(text, *variable)
        free(*text);
    arrfree(*variable);
}

/* Likewise, for an array of arrays. */
static inline void array_free_arrays(void *variable)
{
    array_each(inner, *(void ***)variable)
        array_free(inner);
    array_free(variable);
}
