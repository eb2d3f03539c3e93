/* Finds the thread that owns a lock. The lock records an id in its owner's PID namespace, which
 * need not be ours. Lookups are cached, so create a new lock_owners for fresh data. */
#pragma once

#include "profile/dump.h"
#include "target/glibc_objects.h"

struct lock_owners;

enum owner_search { OWNER_UNKNOWN, OWNER_FOUND, OWNER_GONE };

struct lock_owners *lock_owners_create(void);
void lock_owners_destroy(struct lock_owners *owners);
DECLARE_OWNED(lock_owners);

/* Looks among the threads of process `pid`. Sets `holder` only with OWNER_FOUND. */
enum owner_search lock_owners_find(struct lock_owners *owners, pid_t pid, pid_t id,
                                   struct dump_holder *holder);

/* For an owner that is gone from process `pid`: its first thread, if that may be the owner under a
 * new id. So it is when a thread calls fork() with a lock held. Else 0. */
pid_t lock_owners_find_heir(pid_t pid, pid_t id);

/* The holder of a lock that `waiter` wants, in any process that shares it. Zero if unknown. */
struct dump_holder lock_owners_find_holder(struct lock_owners *owners, struct dump_holder waiter,
                                           const struct glibc_object *lock);
