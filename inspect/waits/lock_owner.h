/* From the thread id that a lock records, which is as its owner's PID namespace numbers it, to a
 * thread as we number it. It remembers what it has read of /proc: use one for one reading. */
#pragma once

#include "profile/dump.h"

struct owners;

enum owner_search { OWNER_UNKNOWN, OWNER_FOUND, OWNER_GONE };

struct owners *owners_create(void);
void owners_destroy(struct owners *owners);
DECLARE_OWNED(owners);

/* Looks among the threads of process `pid`. Sets `holder` only with OWNER_FOUND. */
enum owner_search owners_find(struct owners *owners, pid_t pid, pid_t id,
                              struct dump_holder *holder);

/* Looks in every process that shares the memory at `address` with that of thread `waiter`. */
enum owner_search owners_find_sharing(struct owners *owners, struct dump_holder waiter,
                                      uint64_t address, pid_t id, struct dump_holder *holder);
