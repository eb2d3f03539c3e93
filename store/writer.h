/* The daemon's side of a store: it is the only writer, and it deletes only entries. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"
#include "store/entry.h"

struct writer_options {
    int64_t keep;     /* nanoseconds */
    int64_t max_size; /* bytes of disk */
    bool is_shared;   /* `group` may read it too */
    gid_t group;
};

struct writer;

/* Makes the store if need be, locks it and trims it. Fails if another daemon has it. `warner` must
 * outlive the writer. */
struct writer *writer_create(const char *directory, const struct writer_options *options,
                             const struct warner *warner, struct error *error);
void writer_destroy(struct writer *writer);
DECLARE_OWNED(writer);

/* Saves a window at the profile's start time, whole and synced, and never over another. A failure,
 * such as a full disk, leaves nothing behind, and the next call tries afresh. */
bool writer_add_window(struct writer *writer, const char *target, const struct profile *profile,
                       struct error *error);

/* Likewise, now, for the two forms of a dump. Gives the path of the text, beginning with the
 * store's. The caller frees it. */
char *writer_add_incident(struct writer *writer, const char *target, enum entry_kind kind,
                          const char *text, const char *json, struct error *error);

/* Notes that all of the target's processes are new now. */
bool writer_add_restart(struct writer *writer, const char *target, struct error *error);

/* Deletes what is too old, then the oldest until the size fits. Cheap enough for every window. */
void writer_trim(struct writer *writer);
