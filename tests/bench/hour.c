/* As many samples as an hour has at 99 Hz, and a tenth of that, taken at the highest rate. */
#include "base/memory.h"
#include "base/scope.h"
#include "tests/bench/sampled.h"

enum { HOUR_OF_TICKS = 3600 * 99, RATE = 10000 };

static struct record_run measure(const char *what, pid_t target, int ticks)
{
    SCOPED(pointer_free)
    char *options =
        memory_format("-r %d -d %g --budget 100 --stop never", RATE, (double)ticks / RATE);
    struct record_run run = record_run_start(target, options);
    usage_watch_memory(run.pid);
    record_run_finish(&run);
    printf("  %-24s %9.0f stacks, %.1f s of CPU, %.1f MB\n", what, run.stacks,
           run.usage.cpu_seconds, run.usage.peak_megabytes);
    return run;
}

void bench_hour(void)
{
    SCOPED(sampled_end) struct sampled target = sampled_start("server 8 1");
    SCOPED(record_run_clear)
    struct record_run tenth = measure("six minutes' worth", target.pid, HOUR_OF_TICKS / 10);
    SCOPED(record_run_clear)
    struct record_run hour = measure("an hour's worth", target.pid, HOUR_OF_TICKS);
    printf("  %.1f times the stacks take %.1f times the CPU and %.2f times the memory\n",
           hour.stacks / tenth.stacks, hour.usage.cpu_seconds / tenth.usage.cpu_seconds,
           hour.usage.peak_megabytes / tenth.usage.peak_megabytes);
}
