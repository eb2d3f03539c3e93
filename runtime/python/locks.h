/* Finds the lock object of the threading module that a blocked thread waits for. */
#pragma once

#include "runtime/python/frames.h"
#include "unwind/snapshot.h"

enum python_lock_kind { PYTHON_NO_LOCK, PYTHON_LOCK, PYTHON_RLOCK };

struct python_lock {
    enum python_lock_kind kind;
    uint64_t address;
    uint64_t owner;  /* an RLock's, as an ident; or 0 */
    uint64_t parked; /* from 3.13: the byte that the thread waits on, if it is parked */
    char name[64];   /* of a global that refers to it; or empty */
};

/* `semaphore` is the futex that the thread waits on, and `snapshot` has its native stack. */
struct python_lock python_locks_find(struct python_plan plan, struct remote remote,
                                     const struct snapshot *snapshot, uint64_t semaphore);
