/* A thread that the sampler last saw blocked, and since when. Times are on the sampler's own clock,
 * which is 0 at its start and moves a tick at a time. */
#pragma once

#include "runtime/runtime.h"
#include "target/live/system_call.h"

struct sleeper {
    pid_t tid, pid;      /* `tid` first, for proc_compare_ids() */
    enum wait_kind kind; /* every futex is WAIT_FUTEX */
    struct system_call call;
    uint64_t sp;
    int64_t parked_since; /* every read has found it in this call; it may have run between */
    int64_t still_since;  /* it has not run at all, except for our own stops */
    uint64_t arrivals;    /* times on a CPU so far; 0 if our own stops keep adding to it */
    struct runtime_wait runtime;
    pid_t runtime_holder; /* only in `struct sleepers`; see runtime_holder() */
};

/* One of its language's, which unlike the GIL is not meant to be taken in turns. */
static inline bool sleeper_wants_lock(const struct sleeper *sleeper)
{
    return sleeper->runtime.lock && sleeper->runtime.kind != WAIT_GIL;
}

struct sleepers {
    int64_t now;
    pid_t *pids;             /* array: every process that is sampled */
    size_t *totals;          /* array, beside `pids`: how many threads each has */
    struct sleeper *threads; /* array: process by process in that order, each one's by tid */
};
