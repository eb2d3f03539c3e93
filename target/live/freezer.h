/* Whether a process is frozen by its cgroup, as `docker pause` and `systemctl freeze` do. */
#pragma once

#include <sys/types.h>

/* The folder of the cgroup that was told to freeze, which the caller frees; or NULL. */
char *freezer_find(pid_t pid);
