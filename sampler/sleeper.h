/* A thread that the sampler last saw blocked, and since when. Times are on the sampler's own clock,
 * which is 0 at its start and moves a tick at a time. */
#pragma once

#include "target/live/system_call.h"

struct sleeper {
    pid_t pid, tid;
    enum wait_kind kind; /* every futex is WAIT_FUTEX */
    struct system_call call;
    uint64_t sp;
    int64_t parked_since; /* every look has found it in this call, though it may have run between */
    int64_t still_since;  /* it has not run, except for our stops: this names the very wait */
    uint64_t arrivals;    /* its run mark's; 0 if our own stops keep changing that */
};

struct sleepers {
    int64_t now;
    pid_t *pids;             /* array: every process that is sampled */
    struct sleeper *threads; /* array: process by process in that order, each one's by tid */
};
