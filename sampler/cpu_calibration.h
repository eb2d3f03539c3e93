/* Scales the sampled CPU time of threads to what the scheduler counted.
 *
 * Samples tell where a thread runs, but tell how long only roughly if it runs little. Nor can they
 * see time that interrupts or a hypervisor take. Each thread's total stays as it was: what its
 * running stacks gain or lose, its queued and waiting ones lose or gain. */
#pragma once

#include <sys/types.h>

#include "profile/profile.h"

/* By the scheduler's counter, a thread ran for `run_time` out of `elapsed`. */
struct measured_thread {
    pid_t tid;
    int64_t run_time, elapsed;
};

/* Measures one thread between looks. Zero it to start. */
struct run_meter {
    int64_t run_time, elapsed; /* since the last report */
    uint64_t counter;          /* at the last look */
    int64_t looked_at, lost;
};

/* `lost` is any number that changes when sampling has had a gap, which is then left out. */
void run_meter_note(struct run_meter *meter, uint64_t counter, int64_t lost);

/* Appends to an array what has been measured since the last report. */
void run_meter_report(struct run_meter *meter, pid_t tid, struct measured_thread **threads);

/* `threads` is an array, in which a thread may have several entries. Others are left alone. */
void cpu_calibration_apply(struct profile *profile, const struct measured_thread *threads);
