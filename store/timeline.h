/* How busy a target was over time, from its windows' names alone. */
#pragma once

#include <stddef.h>

#include "store/entry.h"

/* `count` buckets, each `step` long, from `since`. The last may be cut short by `until`. */
struct timeline {
    int64_t since, until, step;
    size_t count;
};

/* Nanoseconds. `cpu` over `recorded` is the mean number of threads that were running. */
struct timeline_bucket {
    double recorded, cpu, wait;
};

/* At most `points` buckets of whole milliseconds. `since` must be before `until`. */
struct timeline timeline_divide(int64_t since, int64_t until, size_t points);

/* Spreads a window evenly over the buckets that it touches. */
void timeline_add(const struct timeline *timeline, struct timeline_bucket *buckets,
                  const struct store_entry *window);
