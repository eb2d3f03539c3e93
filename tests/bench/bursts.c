/* The time that stacktap gives to rare 1 ms bursts, beside the bursting threads' own clocks. */
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "profile/statistics.h"
#include "tests/bench/sampled.h"

enum { THREADS = 1000, RATE = 999, ROUNDS = 6 };
#define ROUND (2 * SECOND)

/* A thread that woke lately is watched closely; the second row's bursts are mostly too rare for
 * that. The rate is high so that a short run catches enough of them. */
static const struct {
    int bursters;
    double rest;
} cases[] = {{1, 0.1}, {400, 4}};

static void measure(int bursters, double rest)
{
    SCOPED(pointer_free)
    char *command = memory_format("many_sleepers %d %d %g", THREADS - bursters, bursters, rest);
    SCOPED(pointer_free) char *options = memory_format("-r %d", RATE);
    SCOPED(sampled_end) struct sampled target = sampled_start(command);
    double counted[ROUNDS], timed[ROUNDS], total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double before = sampled_ask(&target);
        int64_t start = clock_now();
        SCOPED(record_run_clear) struct record_run run = record_run_start(target.pid, options);
        sampled_sleep(ROUND);
        double share = (sampled_ask(&target) - before) * SECOND / (double)(clock_now() - start);
        kill(run.pid, SIGINT);
        record_run_finish(&run);
        total += timed[round] = share * run.seconds; /* nothing is sampled during the start-up */
        counted[round] = record_run_count(&run, ";burst_rarely;burst") / RATE;
    }
    struct estimate ratio = estimate_ratio(counted, timed, ROUNDS);
    printf("  %3d bursting every %4g s, %3d Hz: %.2f ± %.2f times the %.0f ms by their own clock\n",
           bursters, rest, RATE, ratio.value, estimate_error(ratio), total * 1e3);
}

void bench_bursts(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        measure(cases[i].bursters, cases[i].rest);
}
