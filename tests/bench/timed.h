/* For the benchmarks of whole commands: what each run cost, its children included. */
#pragma once

#include "base/error.h"
#include "tests/bench/sampled.h"

/* Starts a program that prints a line when ready. Its input is a terminal of its own, since a dump
 * would follow a pipe to us, and so do more work than its peer. */
pid_t timed_start_target(const char *command);
void timed_kill_target(const pid_t *pid);

/* Arrays, all. */
struct timings {
    double *wall, *cpu, *memory;
};

/* Runs a line of sh, which must succeed, and gives its output. The caller frees that. */
PRINTF_LIKE(2) char *timings_add(struct timings *timings, const char *format, ...);
void timings_clear(struct timings *timings);

struct medians {
    double wall, cpu, memory;
};

/* With the ratios to `ours`, unless that is NULL. */
struct medians timings_print(struct timings *timings, const char *who, const struct medians *ours);

/* How often `word` stands in `text`. */
int timed_count(const char *text, const char *word);
