/* Sorting and searching by one field of a struct. */
#pragma once

#include "base/array.h"

/* Defines the comparison function `name`, which puts the least `field` first. */
#define DEFINE_ORDER(name, type, field)                                            \
    static int name(const void *left, const void *right)                           \
    {                                                                              \
        return COMPARE(((const type *)left)->field, ((const type *)right)->field); \
    }

/* The last of `count` items, sorted by `field`, in which that is at most `key`; or NULL. */
#define sorted_last_up_to(items, count, field, key)     \
    ({                                                  \
        size_t low_ = 0;                                \
        for (size_t high_ = (count); low_ < high_;) {   \
            size_t middle_ = low_ + (high_ - low_) / 2; \
            if ((items)[middle_].field <= (key))        \
                low_ = middle_ + 1;                     \
            else                                        \
                high_ = middle_;                        \
        }                                               \
        low_ ? &(items)[low_ - 1] : NULL;               \
    })

#define array_last_up_to(array, field, key) sorted_last_up_to(array, arrlenu(array), field, key)
