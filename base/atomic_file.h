/* A file that appears whole or not at all: it is written beside its place, synced, and renamed.
 * A path that names a device or a pipe is written directly; a symbolic link is written through. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/scope.h"

struct atomic_file {
    FILE *stream;      /* to write to, until the commit */
    char *path;        /* as the user gave it */
    char *destination; /* with links resolved */
    char *temporary;   /* NULL when there is nothing to rename or remove */
};

/* Whether atomic_file_create() would succeed now. Leaves nothing behind. */
bool atomic_file_check(const char *path, struct error *error);

/* `mode` is narrowed by the umask. A file that is replaced keeps its own permissions. */
struct atomic_file *atomic_file_create(const char *path, mode_t mode, struct error *error);

/* Fails if any write did, and then leaves what was at the path untouched. */
bool atomic_file_commit(struct atomic_file *file, struct error *error);

/* Discards what was not committed. */
void atomic_file_destroy(struct atomic_file *file);
DECLARE_OWNED(atomic_file);
