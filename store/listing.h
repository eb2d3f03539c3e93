/* Finds the entries of a store. It opens no window, and needs only the right to read. */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "store/entry.h"

/* A window is in range if any of it is. Zero and NULL leave a field open. */
struct store_range {
    int64_t since, until; /* nanoseconds since 1970 */
    const char *target;
};

struct listing {
    struct store_entry *entries; /* array, by time and then target; an incident has two */
    const char **targets;        /* array, sorted: all in the store, whatever the range */
    const char *target;          /* the one among them that the range names, or NULL */
    const char **unreadable;     /* array: folders that we may not enter, and so passed over */
    struct interner names;
};

/* Fills a zeroed listing. Files that aren't ours are passed over, and links are not followed.
 * Fails if `directory` is no store, or one of a later format; an empty store is fine. */
bool listing_read(struct listing *listing, const char *directory, const struct store_range *range,
                  struct error *error);

/* The same, but a range's target that the store lacks may be a PID. Then every target is listed and
 * `pid` is set; else it is 0. */
bool listing_read_process(struct listing *listing, const char *directory,
                          const struct store_range *range, int32_t *pid, struct error *error);

/* The PID that `text` spells, or 0. */
int32_t listing_parse_pid(const char *text);

void listing_warn_of_unreadable(const struct listing *listing, const char *directory,
                                const struct warner *warner);

void listing_clear(struct listing *listing);
