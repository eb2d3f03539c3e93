/* Finds a lock's holder at one moment with the stacks of that holder and its waiters.
 *
 * Threads are read one by one, and a busy lock changes hands meanwhile. So the lock's owner is read
 * twice, and counts for a waiter only if it is the same both times, the waiter slept throughout in
 * the place where it was read, and one of these holds:
 *
 *   - The holder too slept throughout in the place where it was read.
 *   - The holder was read in between, the lock was marked as having waiters, and none of them woke.
 *     An unlock would have woken one.
 *
 * An attempt is: lock_moment_open(), a new read of the threads that it marks as outdated, and
 * lock_moment_close(). It needs no names, and so takes well under a millisecond. */
#pragma once

#include "inspect/inspected_process.h"

struct lock_moment;

struct lock_moment *lock_moment_create(void);
void lock_moment_destroy(struct lock_moment *moment);
DECLARE_OWNED(lock_moment);

/* `threads` is an array, sorted by tid, which is borrowed until the close. Gives the processes of
 * holders that are not among them, as an array that the caller frees. */
pid_t *lock_moment_open(struct lock_moment *moment, struct inspected_thread **threads);

/* Sets the waiters' `lock`. False if another attempt may find more, after a new read of the
 * threads that it marks as outdated. */
bool lock_moment_close(struct lock_moment *moment);

/* Whether the lock that a thread waits for still has the owner that was found. */
bool lock_moment_still_holds(const struct inspected_thread *thread);
