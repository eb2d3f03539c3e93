/* `stacktap dump` of tests/targets/many_sleepers.c beside eu-stack. They take turns. */
#include <err.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/bench/timed.h"

enum { USUAL = 1000, TENFOLD = 10000, ROUNDS = 5, PEER_ROUNDS = 3 };

enum { STACKS = 3 }; /* of the main thread, the busy one, and all sleepers */

static void time_stacktap(struct timings *timings, pid_t pid, int sleepers)
{
    SCOPED(pointer_free) char *output = timings_add(timings, "stacktap dump %d", pid);
    SCOPED(pointer_free) char *heading = memory_format(", %d threads: ", sleepers + 2);
    if (!strstr(output, heading) || timed_count(output, " sleepers.h:") != 1 ||
        timed_count(output, "\n\n  ") != STACKS || !strstr(output, " spin "))
        errx(EXIT_FAILURE, "the dump lacks threads or lines:\n%s", output);
}

static void time_eu_stack(struct timings *timings, pid_t pid, const char *options)
{
    SCOPED(pointer_free)
    char *output = timings_add(timings, "env DEBUGINFOD_URLS= eu-stack %s -p %d", options, pid);
    if (timed_count(output, " wait_for_work") != USUAL)
        errx(EXIT_FAILURE, "eu-stack did not show every sleeper");
}

static pid_t start_target(int sleepers)
{
    SCOPED(pointer_free) char *command = memory_format("many_sleepers %d", sleepers);
    return timed_start_target(command);
}

static struct medians compare_with_peer(void)
{
    SCOPED(timed_kill_target) pid_t target = start_target(USUAL);
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings bare = {0};
    SCOPED(timings_clear) struct timings with_lines = {0};
    for (int round = 0; round < PEER_ROUNDS; round++) {
        for (int i = 0; i < ROUNDS; i++)
            time_stacktap(&ours, target, USUAL);
        time_eu_stack(&bare, target, "");
        time_eu_stack(&with_lines, target, "-s -i");
    }
    struct medians medians = timings_print(&ours, "stacktap dump, with lines", NULL);
    timings_print(&bare, "eu-stack -p", &medians);
    timings_print(&with_lines, "eu-stack -s -i -p, with lines", &medians);
    return medians;
}

void bench_dump(void)
{
    struct medians usual = compare_with_peer();
    SCOPED(timed_kill_target) pid_t target = start_target(TENFOLD);
    SCOPED(timings_clear) struct timings tenfold = {0};
    for (int round = 0; round < ROUNDS; round++)
        time_stacktap(&tenfold, target, TENFOLD);
    timings_print(&tenfold, "stacktap dump, 10 times the threads", &usual);
}
