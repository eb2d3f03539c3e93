/* The pauses of tests/targets/gaps.c under each sampler. They take turns, to share the noise. */
#include <err.h>
#include <signal.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/bench/bare_loop.h"
#include "tests/bench/bench.h"

enum { ROUNDS = 3, BARE_STOPS = 100, EU_STACK_RUNS = 15 };

static void run_quietly(const char *command, pid_t pid)
{
    SCOPED(pointer_free) char *line = memory_format("%s -p %d >/dev/null 2>&1", command, pid);
    bench_wait(bench_start(line, NULL));
}

static void under_stacktap(pid_t pid)
{
    run_quietly("stacktap record -d 1.5 -o -", pid);
}

static void under_eu_stack(pid_t pid)
{
    for (int i = 0; i < EU_STACK_RUNS; i++)
        run_quietly("env DEBUGINFOD_URLS= eu-stack", pid);
}

static void under_bare_loop(pid_t pid)
{
    bare_loop_run(pid, BARE_STOPS);
}

static void collect(const char *target, void (*sample)(pid_t), double **microseconds)
{
    SCOPED(stream_close) FILE *output = NULL;
    pid_t pid = bench_start(target, &output);
    char line[64];
    if (!fgets(line, sizeof line, output))
        errx(EXIT_FAILURE, "the target did not start");
    sample(pid);
    kill(pid, SIGTERM);
    while (fgets(line, sizeof line, output))
        arrput(*microseconds, strtod(line, NULL) / 1000);
    bench_wait(pid);
}

void bench_pause(void)
{
    SCOPED(array_free) double *ours = NULL;
    SCOPED(array_free) double *crowded = NULL;
    SCOPED(array_free) double *bare = NULL;
    SCOPED(array_free) double *eu_stack = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        collect("gaps", under_stacktap, &ours);
        collect("gaps", under_bare_loop, &bare);
        collect("gaps 1000", under_stacktap, &crowded);
        collect("gaps", under_eu_stack, &eu_stack);
    }
    double median = bench_row("stacktap", ours, "µs", 0);
    double crowded_median = bench_row("with 1,000 sleepers", crowded, "µs", 0);
    double baseline = bench_row("bare seize-copy-detach", bare, "µs", 0);
    bench_row("eu-stack -p", eu_stack, "µs", median);
    printf("  stacktap's is %.2f times the bare loop's, and %.2f times with the sleepers\n",
           median / baseline, crowded_median / baseline);
}

static void under_py_spy(pid_t pid)
{
    run_quietly("py-spy record --native -d 2 -r 20 -f raw -o /dev/null", pid);
}

static void compare_with_py_spy(int sleepers)
{
    SCOPED(array_free) double *ours = NULL;
    SCOPED(array_free) double *theirs = NULL;
    SCOPED(pointer_free)
    char *target = memory_format("/usr/bin/python3 tests/targets/gaps.py %d", sleepers);
    for (int round = 0; round < ROUNDS; round++) {
        collect(target, under_stacktap, &ours);
        collect(target, under_py_spy, &theirs);
    }
    printf("  With %d sleeping threads\n", sleepers);
    bench_row("py-spy --native", theirs, "µs", bench_row("stacktap", ours, "µs", 0));
}

void bench_python(void)
{
    compare_with_py_spy(0);
    compare_with_py_spy(30);
}

void bench_compiled(void)
{
    SCOPED(array_free) double *native = NULL;
    SCOPED(array_free) double *java = NULL;
    SCOPED(array_free) double *node = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        collect("gaps", under_stacktap, &native);
        collect("java tests/targets/java/Gaps.java", under_stacktap, &java);
        /* A wait for one of V8's helper threads would count as a stop. */
        collect("node --single-threaded tests/targets/gaps.js", under_stacktap, &node);
    }
    double median = bench_row("C", native, "µs", 0);
    bench_row("Java", java, "µs", median);
    bench_row("Node", node, "µs", median);
}
