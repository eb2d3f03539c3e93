/* Downloads debug files by running debuginfod-find, which reads DEBUGINFOD_URLS and keeps a cache.
 * Nothing else in the program asks the network for anything. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"

struct debuginfod;

/* Fails if the program or the list of servers is missing. All downloads together, in this process
 * and its workers, get `time_limit` nanoseconds. */
struct debuginfod *debuginfod_create(int64_t time_limit, struct error *error);
void debuginfod_destroy(struct debuginfod *client);
DECLARE_OWNED(debuginfod);

/* The path of the file in the cache, which the caller frees; or NULL. A file that the servers do
 * not have is no error. Each kind of error is warned of once. */
char *debuginfod_fetch(struct debuginfod *client, const char *build_id,
                       const struct warner *warner);

/* The same for the program or library itself. */
char *debuginfod_fetch_code(struct debuginfod *client, const char *build_id,
                            const struct warner *warner);
