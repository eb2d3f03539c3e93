/* What every process has used since the last update, from the kernel's counters. No process is
 * touched, and one that has not run costs a single system call. */
#pragma once

#include "target/live/proc.h"

struct process_load {
    pid_t pid;
    struct proc_stat stat;
    /* In threads, on average: on a CPU, and waiting for one. */
    double cpu, queued;
    bool lacks_queued;           /* the kernel does not count it */
    double children;             /* CPU time of those that it reaped, less what was seen of them */
    long blocked;                /* threads in D state, at the update */
    double faults, major_faults; /* a second */

    int64_t read_at, cpu_time, ended_time;
    bool is_asleep;              /* every thread was */
    struct thread_load *threads; /* array, by tid */
    char *owner;
    int64_t owner_read_at;
};

/* Start with a zeroed one. The first update gives only `blocked`. */
struct process_loads {
    struct process_load *all; /* array, by PID */
    int64_t listed_at;
};

void process_loads_update(struct process_loads *loads);
void process_loads_clear(struct process_loads *loads);

/* Its container or else its systemd unit, or "". Borrowed until the next call or update. */
const char *process_loads_owner(struct process_load *load);
