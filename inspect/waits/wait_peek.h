/* What a few reads tell of a wait, with no stack and no names: enough to decide whether a dump
 * is worth its cost, and never enough for a verdict. */
#pragma once

#include "sampler/sleeper.h"
#include "target/glibc_objects.h"

/* By the call's arguments alone: false for most condition variables, semaphores and runtimes' own
 * futexes. */
bool wait_peek_may_be_lock(const struct sleeper *sleeper);

/* The lock or join that such a wait is on, if it is held; else one of kind WAIT_FUTEX. */
struct glibc_object wait_peek_at_lock(const struct sleeper *sleeper);

/* The same with a looser check for a mutex, for a caller that will compare it with the names. */
struct glibc_object wait_peek_guess_lock(struct remote remote, const struct sleeper *sleeper);

/* Whether the lock's word says that there are waiters, so that an unlock will wake one. It does not
 * when the lock was taken while a waiter that had been woken was still on its way. */
bool wait_peek_is_marked(struct remote remote, const struct sleeper *sleeper);

bool wait_peek_is_timed(const struct sleeper *sleeper);

bool wait_peek_is_endless_futex(const struct sleeper *sleeper);

/* Whether it has not run since the sampler read it. The sampler rereads long sleepers seldom, so
 * this asks the kernel. */
bool wait_peek_is_unmoved(const struct sleeper *sleeper);

/* Whether it waits for a pipe, a child or a file lock, whose holders only a dump can find. */
bool wait_peek_has_unknown_holder(const struct sleeper *sleeper);

/* Reads a thread that is not sampled. Its kind is WAIT_NONE if it runs. False if it has gone. */
bool wait_peek_at_thread(pid_t tid, struct sleeper *sleeper);

/* A hash of the call's arguments and the lock's owner; 0 if the wait can have no holder. */
uint64_t wait_peek_fingerprint(const struct sleeper *sleeper);
