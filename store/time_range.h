/* The stretch of time that some windows take. */
#pragma once

#include <stddef.h>

#include "store/listing.h"

/* From the start of the first window to the end of the last. Zeroed, it has none. */
struct time_range {
    int64_t start, end;
    size_t windows;
};

void time_range_add_window(struct time_range *range, const struct store_entry *window);

/* Adds the windows among `entries`, an array: those of `target`, or all if that is NULL. */
void time_range_add(struct time_range *range, const struct store_entry *entries,
                    const char *target);

/* Decides which of two ranges gets a window that overlaps both: true if `other_range` covers more
 * of it than `own` does, or as much and starts earlier. */
bool time_range_prefers_other(const struct store_range *other_range, const struct store_range *own,
                              const struct store_entry *window);
