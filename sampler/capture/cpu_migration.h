/* Gets the sampling thread off the CPU of a thread that it reads.
 *
 * The kernel wakes a real-time thread where it last ran, even if that displaces another thread and
 * a CPU is idle. That thread would then wait out the whole of every tick. */
#pragma once

#include <stdint.h>

/* A zeroed one is fresh. */
struct cpu_migration {
    int64_t last_shared_round, next_round, backoff;
};

/* Moves the calling thread to another CPU, if one is idle. While the sharing goes on, as when the
 * target fills every CPU, it tries more rarely. */
void cpu_migration_note_sharing(struct cpu_migration *cpu_migration, int64_t round);
