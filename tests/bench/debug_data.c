/* Programs with much debug data, from tests/bench/giant/: a dump, and how soon sampling starts. */
#include <err.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/bench/timed.h"

enum { ROUNDS = 5, PARTS_ON_STACK = 10, RATE = 99 };

static void time_command(struct timings *timings, const char *command, pid_t pid)
{
    SCOPED(pointer_free) char *output = timings_add(timings, "%s -p %d", command, pid);
    if (timed_count(output, "part.c:") != PARTS_ON_STACK)
        errx(EXIT_FAILURE, "%s did not give the parts their lines:\n%s", command, output);
}

/* A sampler that opened the debug data first would be late, or would miss ticks. */
static double count_first_ticks(pid_t pid)
{
    SCOPED(record_run_clear) struct record_run run = record_run_start(pid, "-d 0.5");
    record_run_finish(&run);
    if (record_run_count(&run, ";enter_part") == 0)
        errx(EXIT_FAILURE, "the profile lacks the parts' names");
    return run.ticks;
}

static struct medians measure(const char *program, const char *size)
{
    SCOPED(timed_kill_target) pid_t target = timed_start_target(program);
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings peer = {0};
    SCOPED(array_free) double *ticks = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        time_command(&ours, "stacktap dump --full", target);
        time_command(&peer, "env DEBUGINFOD_URLS= eu-stack -s -i", target);
        arrput(ticks, count_first_ticks(target));
    }
    SCOPED(pointer_free) char *who = memory_format("stacktap dump, %s", size);
    struct medians medians = timings_print(&ours, who, NULL);
    bench_row("record's first 0.5 s", ticks, "ticks", 0);
    timings_print(&peer, "eu-stack -s -i -p", &medians);
    return medians;
}

void bench_debug_data(void)
{
    struct medians small = measure("giant-40", "33 MB program");
    struct medians large = measure("giant-400", "330 MB program");
    printf("  10 times the data takes %.1f times the CPU and %.1f times the memory\n",
           large.cpu / small.cpu, large.memory / small.memory);
}
