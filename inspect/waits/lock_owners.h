/* Finds the thread that owns a lock. The lock records an id in its owner's PID namespace, which
 * need not be ours. Lookups are cached, so create a new lock_owners for fresh data. */
#pragma once

#include "profile/dump.h"

struct lock_owners;

enum owner_search { OWNER_UNKNOWN, OWNER_FOUND, OWNER_GONE };

struct lock_owners *lock_owners_create(void);
void lock_owners_destroy(struct lock_owners *owners);
DECLARE_OWNED(lock_owners);

/* Looks among the threads of process `pid`. Sets `holder` only with OWNER_FOUND. */
enum owner_search lock_owners_find(struct lock_owners *owners, pid_t pid, pid_t id,
                                   struct dump_holder *holder);

/* Looks in every process that shares the memory at `address` with that of thread `waiter`. */
enum owner_search lock_owners_find_sharing(struct lock_owners *owners, struct dump_holder waiter,
                                           uint64_t address, pid_t id, struct dump_holder *holder);
