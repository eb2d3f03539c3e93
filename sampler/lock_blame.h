/* Counts one process's waits for locks, each with what the lock's holder was doing at that tick.
 *
 * A holder is named only if it owned the lock when its stack was read:
 *
 *   it is off the CPU    its counters show that it has not run from that read until after ours
 *   it is running        the lock names it both before its stack is asked for and after that comes
 *
 * So a waiter's time is kept back until the end of the tick, or until the holder answers. If the
 * lock changes hands meanwhile, the wait is counted with no holder. */
#pragma once

#include "sampler/sleeper.h"
#include "sampler/stack_counts.h"

enum holder_status { HOLDER_UNKNOWN, HOLDER_STILL, HOLDER_ASKED };

struct holder {
    enum holder_status status;
    pid_t tid;
    uint64_t arrivals;          /* on a CPU; with HOLDER_STILL */
    struct profile_blame doing; /* with HOLDER_STILL; it has no lock */
};

/* `owner` is a thread's id as the process itself sees it. */
typedef struct holder holder_finder(void *context, pid_t owner);

/* Set the first five fields, and zero the rest. */
struct lock_blame {
    struct stack_counts *const *counts; /* where the current ones are */
    const struct address_space *space;
    struct runtime *runtime;
    holder_finder *find_holder;
    void *context;
    struct contended_lock *locks; /* array */
};

/* Both count what is kept back. The first may still find its holders. */
void lock_blame_flush(struct lock_blame *blame);
void lock_blame_clear(struct lock_blame *blame);

/* The futex that it waits on, if that may be a lock's; else 0. For a runtime's lock, which has
 * several, it is the lock's address. */
uint64_t lock_blame_futex_of(const struct sleeper *sleeper);

/* Follows the lock that such a thread waits for, if it is a runtime's, or one of glibc's that is
 * held. A lock that is not followed yet takes `may_read`, since finding out costs several reads of
 * memory. */
bool lock_blame_follow(struct lock_blame *blame, const struct sleeper *waiter, bool may_read);

void lock_blame_count(struct lock_blame *blame, uint64_t futex, struct counted_time time);

/* Before and after the threads are visited. */
void lock_blame_begin_tick(struct lock_blame *blame);
void lock_blame_end_tick(struct lock_blame *blame);

/* Whether some wait is kept back for this thread's stack; and that stack. */
bool lock_blame_awaits(const struct lock_blame *blame, pid_t tid);
void lock_blame_answer(struct lock_blame *blame, pid_t tid, struct profile_blame doing);
