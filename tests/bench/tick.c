/* What a tick costs on tests/targets/many_sleepers.c, and how soon sampling starts. */
#include <err.h>
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/proc.h"
#include "tests/bench/sampled.h"

enum { RATE = 99, ROUNDS = 2, WINDOWS = 3 };

#define START_UP (3 * SECOND)

/* So much later for each sleeper, the first reads are over even on a slow machine. */
#define SETTLING_TIME (300 * MICROSECOND)
#define WINDOW (500 * MILLISECOND)

/* Arrays, all. */
struct costs {
    double *tick, *start_up, *first_sample, *memory, *rate;
};

static void costs_clear(struct costs *costs)
{
    arrfree(costs->tick);
    arrfree(costs->start_up);
    arrfree(costs->first_sample);
    arrfree(costs->memory);
    arrfree(costs->rate);
}

/* The busy thread never sleeps, so only a stop makes it give up its CPU. */
static long stops_of(pid_t tid)
{
    char text[4096];
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/task/%d/status", tid, tid).text, text,
                   sizeof text))
        err(EXIT_FAILURE, "cannot read the busy thread");
    return strtol(proc_field(text, "voluntary_ctxt_switches"), NULL, 10);
}

static void measure_stacktap(struct sampled *target, int sleepers, struct costs *costs)
{
    pid_t busy = (pid_t)sampled_ask(target);
    long stops = stops_of(busy);
    int64_t start = clock_now();
    SCOPED(record_run_clear) struct record_run run = record_run_start(target->pid, "");
    usage_watch_memory(run.pid);
    while (stops_of(busy) == stops && clock_now() - start < START_UP)
        sampled_sleep(MILLISECOND);
    arrput(costs->first_sample, (double)(clock_now() - start) / MILLISECOND);
    sampled_sleep(start + START_UP - clock_now());
    arrput(costs->start_up, usage_cpu(run.pid) * 1e3);
    sampled_sleep(sleepers * SETTLING_TIME);

    for (int window = 0; window < WINDOWS; window++) {
        double cpu = usage_cpu(run.pid);
        int64_t opened = clock_now();
        stops = stops_of(busy);
        sampled_sleep(WINDOW);
        double ticks = (double)(stops_of(busy) - stops);
        arrput(costs->tick, (usage_cpu(run.pid) - cpu) * 1e6 / ticks);
        arrput(costs->rate, ticks * SECOND / (double)(clock_now() - opened));
    }
    double periods = (double)(clock_now() - start) * RATE / SECOND;
    kill(run.pid, SIGINT);
    record_run_finish(&run);
    arrput(costs->memory, run.usage.peak_megabytes);
    if (record_run_count(&run, ";spin") < 0.8 * periods ||
        record_run_count(&run, ";wait_for_work") < 0.8 * periods * sleepers)
        errx(EXIT_FAILURE, "stacktap's profile lacks some of the threads' time");
}

/* In microseconds. */
static double measure_eu_stack(pid_t pid, int sleepers)
{
    SCOPED(pointer_free) char *command = memory_format("env DEBUGINFOD_URLS= eu-stack -p %d", pid);
    SCOPED(stream_close) FILE *output = NULL;
    pid_t eu_stack = bench_start(command, &output);
    int found = 0;
    for (char line[256]; fgets(line, sizeof line, output);)
        found += strstr(line, "wait_for_work") != NULL;
    if (found != sleepers)
        errx(EXIT_FAILURE, "eu-stack showed %d of %d sleepers", found, sleepers);
    return usage_reap(eu_stack).cpu_seconds * 1e6;
}

/* Gives the cost of a tick. `peer` may be NULL. */
static double measure(int sleepers, double **peer)
{
    SCOPED(pointer_free) char *command = memory_format("many_sleepers %d", sleepers);
    SCOPED(sampled_end) struct sampled target = sampled_start(command);
    SCOPED(costs_clear) struct costs costs = {0};
    for (int round = 0; round < ROUNDS; round++) {
        measure_stacktap(&target, sleepers, &costs);
        if (peer)
            arrput(*peer, measure_eu_stack(target.pid, sleepers));
    }
    printf(" %d sleepers\n", sleepers);
    bench_row("first sample after", costs.first_sample, "ms", 0);
    bench_row("CPU in the first 3 s", costs.start_up, "ms", 0);
    bench_row("peak memory", costs.memory, "MB", 0);
    bench_row("rate after that", costs.rate, "Hz", 0);
    return bench_row("CPU of a tick", costs.tick, "µs", 0);
}

void bench_tick(void)
{
    SCOPED(array_free) double *eu_stack = NULL;
    double usual = measure(1000, &eu_stack);
    bench_row("CPU of one eu-stack -p", eu_stack, "µs", usual);
    double tenfold = measure(10000, NULL);
    printf("  a tick costs %.1f times as much for 10 times the threads\n", tenfold / usual);
}
