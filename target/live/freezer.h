/* Whether a process is frozen by its cgroup, as `docker pause` and `systemctl freeze` do. */
#pragma once

#include <sys/types.h>

#include "base/interner.h"

/* Each cgroup is looked at once, so keep it only for a moment. A zeroed one is empty. */
struct freezer_cache {
    struct interner lists; /* texts of /proc/PID/cgroup */
    char **folders;        /* array, parallel to them */
};

void freezer_cache_clear(struct freezer_cache *cache);

/* The folder of the cgroup that was told to freeze, or NULL. Borrowed from the cache. */
const char *freezer_find(struct freezer_cache *cache, pid_t pid);
