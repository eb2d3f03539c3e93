/* Reads a store's windows into one profile. */
#pragma once

#include "profile/profile.h"
#include "store/listing.h"

struct windows_used {
    struct store_entry *entries; /* array: those that were read; with a PID, those that have it */
    size_t damaged;
};

void windows_used_clear(struct windows_used *used);

/* Merges the windows among `entries`, an array in order of time; with a `pid`, only its samples.
 * They fall into about 20 blocks of time, and the duration is the time that they cover. A damaged
 * window is skipped with a warning, and one that has been deleted meanwhile with none. The result
 * may have no samples. One that would be large has no thread ids, and with thousands of processes
 * none of theirs. It has resources only if every window does, and with a `pid` has no other
 * process. A range with windows of both formats gets a warning.
 *
 * `has_one_block` puts all samples in one block, which saves time and memory if the caller needs no
 * error estimates. Unless `used` is NULL, it is added to. */
struct profile *windows_read(const char *directory, const struct store_entry *entries, int32_t pid,
                             bool has_one_block, struct windows_used *used,
                             const struct warner *warner);
