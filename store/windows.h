/* Reads a store's windows into one profile. */
#pragma once

#include "profile/profile.h"
#include "store/listing.h"

/* Merges the windows among `entries`, an array in order of time; with a `pid`, only its samples.
 * They fall into about 20 blocks of time, and the duration is the time that they cover. A damaged
 * window is skipped with a warning, and one that has been deleted meanwhile with none. The result
 * may have no samples. One that would be large has no thread ids, and with thousands of processes
 * none of theirs. It has resources only if every window does, and with a `pid` has no other
 * process. A range with windows of both formats gets a warning.
 *
 * `has_one_block` puts all samples in one block, which saves time and memory if the caller needs no
 * error estimates. Unless `used` is NULL, the windows that were read are appended to that array:
 * with a `pid`, those that have it. */
struct profile *windows_read(const char *directory, const struct store_entry *entries, int32_t pid,
                             bool has_one_block, struct store_entry **used,
                             const struct warner *warner);
