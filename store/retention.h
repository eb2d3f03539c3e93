/* Deletes entries that are too old, or that make the store too large. It keeps a running total and
 * a queue of the oldest files, and scans the store again only when the queue runs out or may be
 * wrong. */
#pragma once

#include "base/error.h"
#include "base/scope.h"
#include "store/age_cutoff.h"
#include "store/entry.h"

struct retention;

/* `store`, a descriptor, and `warner` must outlive it. `keep` is in nanoseconds, and
 * `max_size` in bytes of disk. Nothing is read before the first trim. */
struct retention *retention_create(int store, int64_t keep, int64_t max_size,
                                   const struct warner *warner);
void retention_destroy(struct retention *retention);
DECLARE_OWNED(retention);

/* Registers a new entry, and the bytes of disk that its file and any new folders take. */
void retention_add(struct retention *retention, const struct store_entry *entry, int64_t file_bytes,
                   int64_t folder_bytes);

void retention_trim(struct retention *retention, struct clocks now);
