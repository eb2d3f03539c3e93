/* What a command costs, with its child processes. stacktap moves work to proxies and workers, and
 * does not wait for those that die with it, so wait4() alone would miss them. */
#pragma once

#include <sys/types.h>

/* Makes the orphans of commands our children. Call it first. */
void usage_adopt_orphans(void);

/* Says that we started this child, which is thus no orphan. */
void usage_note_started(pid_t pid);

/* The CPU time so far of a live process and its descendants, past and present, in seconds. */
double usage_cpu(pid_t pid);

/* Follows the memory of one command until it is reaped. That takes up to 5% of a core. */
void usage_watch_memory(pid_t pid);

struct usage {
    double cpu_seconds;

    /* The most that its processes had together (PSS), if they were watched. Never less than the
     * largest one's peak (RSS), which the kernel records however short it is. */
    double peak_megabytes;

    double proportional_megabytes, resident_megabytes; /* the watched peaks: summed PSS and RSS */
};

/* Waits for a command and its orphans, and ends the benchmarks if it failed. */
struct usage usage_reap(pid_t pid);
