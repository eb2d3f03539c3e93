/* Finds the file behind a mapping, through the target's own view of the file systems. A proxy does
 * that, since any step may wait for a hung mount. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "target/live/maps.h"
#include "target/live/remote.h"

/* Enough of a file's start to hold its headers and build id, and so to tell it from any other. */
enum { FILE_HEADER_SIZE = 1024 };

struct mapped_file {
    int handle;         /* O_PATH; or -1 if the file cannot be opened, or is another one by now */
    struct stat status; /* with a handle */
    bool is_program;
    bool is_owners_only;  /* we are refused, but the target's user is not: see mapped_file_copy() */
    uint64_t header_hash; /* of the bytes in memory that the file was matched with; or 0 */
    char path[PATH_MAX];  /* as the target has it */
};

/* `process` is the target's open directory in /proc. The caller closes the handle. */
void mapped_file_find(struct mapped_file *file, int process, struct remote remote,
                      const struct map_entry *entry);

struct file_copy {
    int handle;       /* to the copy, which is in memory; or -1. The caller closes it. */
    bool is_too_slow; /* the mount answers, but the copy ran out of time */
};

/* For a file with `is_owners_only`, as on a user's FUSE mount, which refuses even root: reads it as
 * that user. Fails unless the mapped file still has the `status` that was found. */
struct file_copy mapped_file_copy(int process, const struct map_entry *entry,
                                  const struct stat *status);
