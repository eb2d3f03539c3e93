/* Follows the locks that one process's threads wait for from check to check: how long each has been
 * held, and which are in a deadlock. It reads nothing itself. Times are the sampler's. */
#pragma once

#include "sampler/sleeper.h"

/* One process's blocked threads at one check. */
struct process_sleepers {
    const struct sleeper *threads; /* by tid */
    size_t count;
    int64_t now, last_check;
    size_t total; /* of its threads, blocked or not */
};

/* What dumps have shown about one unbroken hold of a lock. */
struct lock_hold {
    int64_t began;          /* when it was first seen */
    bool is_reported;       /* as part of any incident */
    bool is_reported_stuck; /* in or behind a deadlock or an abandoned lock */
    bool was_false_alarm;   /* a dump for it found nothing */
    pid_t holder, root;     /* of a reported stall: who has the lock, and who ends the chain */
    uint64_t file_holder;   /* a hash of a file lock's holder; 0 before the first dump */
};

/* A glibc lock or join with all its waiters, or one thread's wait for a file lock or in D state. */
struct tracked_lock {
    /* Read by lock_scan_process(). */
    uint64_t key;          /* see lock_tracker_key() */
    enum wait_kind kind;   /* WAIT_FUTEX if the futex is not a held lock */
    struct sleeper waiter; /* the one that has waited longest */
    uint64_t queue_head;   /* a hash of all that have waited as long */
    uint32_t owner;        /* the id in the lock, as the owner's PID namespace numbers it */
    pid_t holder;          /* that thread, if it is known to be in this process */
    bool is_shared, is_abandoned;
    bool holder_has_slept; /* ever since the hold began */
    bool is_healthy;       /* a waiter in another process woke, or the holder awaits work */
    int64_t read_at;

    /* Set by lock_tracker_update(). */
    bool is_stuck;           /* in or behind a deadlock or an abandoned lock */
    bool is_cause;           /* in one, not just behind it */
    bool has_unknown_holder; /* its chain of holders leads to one that only a dump can find */
    int64_t stalled_since;

    /* Set from dumps. `hold` is reset when the lock changes hands, but the idle holder is kept. */
    struct lock_hold hold;
    pid_t idle_holder; /* it waited for work with the lock held, in `idle_call` */
    struct system_call idle_call;
};

/* Names what a thread waits for: by the futex's address, or by a hash. 0 if it is no lock. */
uint64_t lock_tracker_key(const struct sleeper *sleeper);

/* `locks` is an array, sorted by key. Both give NULL if there is none. */
struct tracked_lock *lock_tracker_find(struct tracked_lock *locks, uint64_t key);
const struct sleeper *lock_tracker_find_thread(const struct process_sleepers *sleepers, pid_t tid);

/* Completes the newly scanned `locks` from `previous`, those of the last check. */
void lock_tracker_update(struct tracked_lock *locks, struct tracked_lock *previous,
                         const struct process_sleepers *sleepers);

/* Whether it has been stalled for `limit` and is yet to be reported. Never if `limit` is 0. */
bool lock_tracker_is_stall(const struct tracked_lock *lock, int64_t now, int64_t limit);
