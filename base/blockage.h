/* A blockage is something that a proxy's call is blocked on: a hung mount, a process's memory-map
 * lock, or a page that does not come in. While it lasts, reads that would meet it fail at once. The
 * proxy stays in its call, and the blockage is over when that returns. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/proxy.h"

enum blockage_kind {
    BLOCKAGE_MOUNT,
    BLOCKAGE_FILE_PAGES, /* those mapped from a mount's files. Until one blocks, cached ones serve.
                          */
    BLOCKAGE_MAP_LOCK,
    BLOCKAGE_PAGE,
};

struct blockage {
    enum blockage_kind kind;
    uint64_t id;         /* the mount's device, or the process */
    uint64_t start, end; /* the page, or a range that holds it */
    char path[256];      /* a file on the mount */
};

struct blockage blockage_of_file(uint64_t device, const char *path);

/* How long the calling thread should wait for a call that may meet this kind. */
int64_t blockage_limit(enum blockage_kind kind);

/* Takes the proxy, whose call is blocked. Safe in a signal handler, as are the next two. */
void blockage_add(struct proxy **proxy, struct blockage blockage);

bool blockage_exists(enum blockage_kind kind, uint64_t id);

/* How many of these bytes lie before the process's first blocked page. */
size_t blockage_readable_size(pid_t pid, uint64_t address, size_t size);

/* proxy_call(), unless the blockage exists already. If the call blocks, adds the blockage. */
bool blockage_call(struct proxy **proxy, proxy_function *function, struct proxy_fds *fds,
                   struct blockage blockage);

/* A blocked read keeps the process's memory from being freed, so call this when it has gone. */
void blockage_forget_process(pid_t pid);

/* How many of this thread's reads have failed for a blockage. A result that was made while this
 * changed may be incomplete, and should not be kept. */
uint64_t blockage_failures(void);
void blockage_count_failure(void);

/* How many blockages have ended. When it changes, incomplete results are worth making again. */
uint64_t blockage_recoveries(void);

/* Warns, once, of each blockage that has lasted. */
void blockage_warn(const struct warner *warner);

/* The same for a command that is about to end. Waits a moment to see if the newest lasts. */
void blockage_warn_finally(const struct warner *warner);
