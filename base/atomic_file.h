/* A file that appears whole or not at all: it is written beside its place, synced, and renamed.
 * A path that names a device or a pipe is written directly; a symbolic link is written through. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/scope.h"

struct atomic_file;

/* Whether atomic_file_create() would succeed now. Leaves nothing behind. */
bool atomic_file_check(const char *path, struct error *error);

/* `mode` is narrowed by the umask. A file that is replaced keeps its own permissions. */
struct atomic_file *atomic_file_create(const char *path, mode_t mode, struct error *error);

/* Borrowed until the commit. */
FILE *atomic_file_stream(const struct atomic_file *file);

/* Fails if any write did, and then leaves what was at the path untouched. */
bool atomic_file_commit(struct atomic_file *file, struct error *error);

/* Discards what was not committed. */
void atomic_file_destroy(struct atomic_file *file);
DECLARE_OWNED(atomic_file);
