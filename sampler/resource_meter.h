/* Adds up what a group of processes use, from the kernel's counters. A zeroed meter is empty. */
#pragma once

#include "profile/resources.h"
#include "target/live/cgroups.h"

/* Of one process. Its totals are since it began. */
struct process_usage {
    bool is_known;
    bool is_child;     /* of a process that is measured too */
    pid_t pid, parent; /* 0 until it is first read */
    double inherited;  /* anonymous memory that a new child shared with it when first read */
    double own[RESOURCE_COUNT];
    double reaped[RESOURCE_FIRST_LEVEL]; /* by the children that it has waited for */
};

struct resource_meter {
    bool counts_children;
    double values[RESOURCE_COUNT]; /* totals since the last restart, and levels */
    /* What a process uses after our last reading shows in its parent's counters. So does the rest,
     * which we have counted already. */
    double reaped[RESOURCE_FIRST_LEVEL], ended[RESOURCE_FIRST_LEVEL], unseen[RESOURCE_FIRST_LEVEL];
    uint64_t added_ticks; /* when a process that is no child was last added */
    struct resource_reading latest;
    struct process_usage **members; /* array, of those that are read and not yet forgotten */
    struct metered_cgroup *cgroups; /* array */
    uint64_t last_cgroups;          /* a hash of the list that was added last */
};

void resource_meter_clear(struct resource_meter *meter);

/* Counts from now on how long the process's cgroups are throttled. It may take long. */
void resource_meter_add_cgroups(struct resource_meter *meter, pid_t pid);

/* Gives the first `usage` of a process. All that a new child has used will count. */
struct process_usage resource_meter_add(struct resource_meter *meter, uint64_t start_ticks,
                                        bool is_child);

/* Reads a process through its directory in /proc, or by its PID if that is -1, and adds what has
 * changed since `usage`. If that is not known, it adds only levels. From then on, `usage` must
 * stay in place until it is forgotten. */
void resource_meter_update(struct resource_meter *meter, struct process_usage *usage, int directory,
                           pid_t pid);

/* For a process that is sampled no more. */
void resource_meter_forget(struct resource_meter *meter, struct process_usage *usage);

/* Reads the cgroups, and gives the sums. Once no process is left, the levels stay as they were. */
struct resource_reading resource_meter_read(struct resource_meter *meter);

/* Starts the totals from zero. */
void resource_meter_restart(struct resource_meter *meter);
