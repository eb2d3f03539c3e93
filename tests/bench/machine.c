/* The commands for a whole machine, on tests/targets/crowd.c in a PID namespace of their own. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "tests/bench/timed.h"

enum { IDLE = 995, BUSY = 5, ROUNDS = 5, DEFAULT_SECONDS = 100 };

/* Both wait a quarter of a second between two readings. */
static void time_top(void)
{
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings peer = {0};
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(pointer_free) char *screen = timings_add(&ours, "stacktap top | sed '/^$/q'");
        if (timed_count(screen, "  busy") != BUSY)
            errx(EXIT_FAILURE, "the first screen lacks the busy processes:\n%s", screen);
        free(timings_add(&peer, "top -b -n 2 -d 0.25"));
    }
    struct medians medians = timings_print(&ours, "stacktap top, first screen", NULL);
    timings_print(&peer, "top -b -n 2 -d 0.25", &medians);
}

static void time_dump(void)
{
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings peer = {0};
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(pointer_free) char *dump = timings_add(&ours, "stacktap dump --system");
        if (!strstr(dump, "5 processes \"busy\"") || !strstr(dump, " idle processes"))
            errx(EXIT_FAILURE, "the dump is wrong:\n%s", dump);
    }
    free(timings_add(
        &peer, "sh -c 'pgrep -f \"^crowd [a-z]\" | DEBUGINFOD_URLS= xargs -n 1 eu-stack -q -p'"));
    struct medians medians = timings_print(&ours, "stacktap dump --system", NULL);
    timings_print(&peer, "eu-stack -q -p, on each", &medians);
}

static void time_daemon(void)
{
    enum { SETTLING_SECONDS = 15 };
    char folder[] = "/tmp/stacktap-bench-XXXXXX";
    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "cannot prepare");
    SCOPED(pointer_free)
    char *start = memory_format("stacktap daemon --system --dir %s 2>/dev/null", folder);
    pid_t daemon = bench_start(start, NULL);
    usage_watch_memory(daemon);
    sampled_sleep(SETTLING_SECONDS * SECOND);
    double at_start = usage_cpu(daemon);
    int64_t started_at = clock_now();
    sampled_sleep(sampled_length(DEFAULT_SECONDS));
    double used = usage_cpu(daemon) - at_start;
    double elapsed = (double)(clock_now() - started_at) / SECOND;
    kill(daemon, SIGTERM);
    struct usage usage = usage_reap(daemon);
    printf(
        "  %-24s %9.2f %% of a core  (over %.0f s, with its workers; %.2f s in the first %d s)\n",
        "daemon --system, CPU", 100 * used / elapsed, elapsed, at_start, SETTLING_SECONDS);
    printf("  %-24s %9.1f MB  (PSS with its workers; their RSS adds up to %.1f MB)\n",
           "peak memory", usage.proportional_megabytes, usage.resident_megabytes);
    SCOPED(pointer_free)
    char *check = memory_format("sh -c 'stacktap convert %1$s --mode cpu -o - 2>/dev/null | "
                                "grep -q \"^busy;.*;crunch \" && rm -r %1$s'",
                                folder);
    bench_wait(bench_start(check, NULL));
}

void bench_machine(void)
{
    if (getpid() != 1) {
        SCOPED(pointer_free)
        char *command =
            memory_format("unshare %s --pid --fork --mount-proc --kill-child %s machine",
                          geteuid() ? "--map-root-user" : "", program_invocation_name);
        bench_wait(bench_start(command, NULL));
        return;
    }
    SCOPED(pointer_free) char *command = memory_format("crowd %d %d", IDLE, BUSY);
    timed_start_target(command); /* it ends with the namespace */
    time_top();
    time_dump();
    time_daemon();
}
