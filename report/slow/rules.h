/* The rules of a diagnosis. Each says here what its share is of. */
#pragma once

#include "report/slow/evidence.h"

/* Waits for the worst lock, or for the GIL, of those and all the time that threads ran or were
 * ready to. */
rule rule_lock, rule_gil;

/* Pauses for a garbage collector, of the run; for the thread that had most. */
rule rule_gc;

/* Queued time, of that and CPU time. A cgroup's limit must explain it for the first, and must not
 * for the second. */
rule rule_throttled, rule_starved;

/* System time, of all CPU time. */
rule rule_kernel;

/* Growth of anonymous memory after the first quarter of the run, of what there was then. */
rule rule_memory;

/* Uninterruptible waits, of those and all the time that threads ran or were ready to. */
rule rule_io;

/* The episodes of the function that has most time in them, of the run. */
rule rule_spike;
