/* A profile's waits for locks, lock by lock. */
#pragma once

#include "report/slow/main_path.h"

struct lock_row {
    string_id name; /* 0 for all the locks of its kind that are not told apart */
    enum wait_kind kind;
    double waited;     /* the weight of its waits */
    uint32_t *samples; /* array: those waits */
};

/* An array, with the longest waits first. */
struct lock_row *lock_table_make(const struct profile *profile);
void lock_table_free(struct lock_row **rows);

/* Arrays that the caller frees. The waits with no known holder have stack 0 among the holders. */
struct weighted_stack *lock_table_waiters(const struct profile *profile,
                                          const struct lock_row *row);
struct weighted_stack *lock_table_holders(const struct profile *profile,
                                          const struct lock_row *row);

/* For at least what share of the time it was held: that in which a known holder kept some thread
 * waiting. With no timeline, it is the most that any one thread waited so. */
double lock_table_held_share(const struct profile *profile, const struct lock_row *row);

/* "cache_lock", "the mutex at 0x7f3c" or "other file locks". The caller frees it. */
char *lock_table_title(const struct profile *profile, const struct lock_row *row);
