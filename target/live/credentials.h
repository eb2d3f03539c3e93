/* Lets a proxy of root's pass for a target's user. It keeps its capabilities meanwhile, so that
 * user cannot trace it, and its supplementary groups. The user can signal it and change its limits,
 * so it never returns to the pool. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct credentials {
    bool are_changed;
    uid_t user;
    gid_t group;
};

/* `process` is the target's open directory in /proc. Gives our own, to be restored. */
struct credentials credentials_borrow(int process);
void credentials_restore(const struct credentials *ours);
