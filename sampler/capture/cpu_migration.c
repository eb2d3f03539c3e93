#include "sampler/capture/cpu_migration.h"

#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "target/live/proc.h"

/* In rounds. After so many without sharing, the last try is taken to have worked. */
enum { QUIET_ROUNDS = 8, LONGEST_BACKOFF = 32 };

/* Two runnable threads share our CPU, so one is idle if there are no more threads than CPUs. */
static bool is_any_cpu_idle(void)
{
    long runnable = proc_read_load().runnable;
    return runnable > 0 && runnable <= sysconf(_SC_NPROCESSORS_ONLN);
}

static void move_to_another_cpu(void)
{
    cpu_set_t allowed, others;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    others = allowed;
    CPU_CLR(here, &others);
    if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void cpu_migration_note_sharing(struct cpu_migration *cpu_migration, int64_t round)
{
    if (round - cpu_migration->last_shared_round > QUIET_ROUNDS)
        cpu_migration->next_round = cpu_migration->backoff = 0;
    cpu_migration->last_shared_round = round;
    if (round < cpu_migration->next_round)
        return;
    cpu_migration->backoff = MIN(2 * cpu_migration->backoff + 1, LONGEST_BACKOFF);
    cpu_migration->next_round = round + cpu_migration->backoff;
    if (is_any_cpu_idle())
        move_to_another_cpu();
}
