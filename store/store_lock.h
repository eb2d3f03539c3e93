/* Exclusive write access to a store: creates or checks the directory, locks it, and sets the
 * permissions of everything in it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Files are written under these names at the top of the store, and then moved to their places. */
#define STORE_TEMP_FILE ".stacktap-draft"
#define STORE_SECOND_TEMP_FILE ".stacktap-draft-2"

struct store_lock {
    int store, lock_fd; /* descriptors */
    bool is_shared;
    gid_t group;
};

/* If `is_shared`, `group` may read the store too. Changes nothing in a directory that it refuses.
 * Call store_lock_release() even if this fails. */
bool store_lock_acquire(struct store_lock *lock, const char *directory, bool is_shared, gid_t group,
                        struct error *error);
void store_lock_release(struct store_lock *lock);

/* False once somebody has deleted the lock, perhaps with the whole store. */
bool store_lock_is_held(const struct store_lock *lock);

/* Opens a folder to put files in, making it if need be. Gives -1, with errno, if that fails. */
int store_lock_open_folder(const struct store_lock *lock, int parent, const char *name);

/* Writes and syncs a temporary file. Gives false, with errno, if that fails. */
bool store_lock_write_temp(const struct store_lock *lock, const char *name, const void *bytes,
                           size_t size);

/* Call it after any failure to write. */
void store_lock_remove_temps(const struct store_lock *lock);
