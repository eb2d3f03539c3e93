/* Decides which entries go, and deletes them. It keeps a running total and a queue of the oldest
 * files, and surveys the store again only when the queue runs out or may be wrong. */
#pragma once

#include "store/expiry.h"
#include "store/writer.h"

struct retention;

/* `store`, a descriptor, and `warner` must outlive it. Nothing is read before the first trim. */
struct retention *retention_create(int store, const struct writer_options *options,
                                   const struct warner *warner);
void retention_destroy(struct retention *retention);
DECLARE_OWNED(retention);

/* Tells of a new entry, for which the store's files and folders grew by these bytes of disk. */
void retention_add(struct retention *retention, const struct store_entry *entry, int64_t file_bytes,
                   int64_t folder_bytes);

void retention_trim(struct retention *retention, struct clocks now);
