#include <signal.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "target/live/proc.h"
#include "tests/harness/daemons.h"
#include "tests/harness/life_events.h"
#include "tests/harness/soak.h"

#define WINDOW (50 * MILLISECOND)

/* The windows from `first` on are one daemon's. Gives how much was unsaved when it was killed. */
static int64_t check_run(const char *name, size_t first, const char *log, int64_t killed_at)
{
    struct store_entry *windows = daemon_windows(name);
    for (size_t i = first + 1; i < arrlenu(windows) && !strstr(log, "nothing was sampled"); i++)
        ck_assert_int_le(windows[i].time, windows[i - 1].time + windows[i - 1].span + WINDOW);
    return killed_at - arrlast(windows).time - arrlast(windows).span;
}

TEST(sigkill_loses_only_the_open_window_and_harms_nobody)
{
    const char *name = daemon_alias("life_events", "hardy");
    struct child target = target_start(test_format("./%s steady", name));
    uint64_t random = 8;
    long kills = quick_or_soak(10, 100), timed = 0, prompt = 0;
    int64_t worst = 0;
    for (long round = 0; round < kills; round++) {
        size_t before = round ? daemon_count_windows(name) : 0;
        struct child daemon = daemon_start(test_format("--window 50ms -r 500 %s", name));
        /* The others die while they start, or name their first window. */
        bool is_settled = round % 2 == 0;
        if (is_settled)
            daemon_await_windows(name, 2);
        usleep((useconds_t)(random_fraction(&random) * 2 * WINDOW / MICROSECOND));
        size_t seen = daemon_count_windows(name);
        int64_t killed_at = clock_read(CLOCK_REALTIME);
        kill(daemon.pid, SIGKILL);
        struct result result = child_finish(&daemon);
        ck_assert_int_eq(result.status, 128 + SIGKILL);

        life_events_assert_free(&target);
        ck_assert_uint_ge(daemon_count_windows(name), seen);
        ck_assert_ptr_nonnull(daemon_profile(name, target.pid)->samples);
        int64_t unsaved = check_run(name, before, result.err, killed_at);
        timed += is_settled;
        prompt += is_settled && unsaved <= 2 * WINDOW;
        worst = is_settled ? MAX(worst, unsaved) : worst;
    }
    /* A window is open until it is saved, which a busy machine can put off for any time. */
    ck_assert_int_ge(prompt, quick_or_soak(1, timed * 8 / 10));
    if (quick_or_soak(false, true))
        printf("%ld kills: at most %s unsaved, with windows of 50 ms\n", kills,
               duration_show(worst).text);
    fflush(stdout);
}

/* The least of each over a stretch of time, which leaves out what one window or process holds. */
struct footprint {
    long heap, anonymous; /* bytes */
    long descriptors, mappings;
    const char *files; /* at rest, for a failure's message */
};

struct churn {
    const char *name;
    struct child daemon, target;
    long restarts, windows;
};

static long read_number(const char *command)
{
    return strtol(run_ok("%s", command).out, NULL, 10);
}

static void note_least(struct footprint *least, pid_t daemon)
{
    SCOPED(fd_close) int process = proc_open(daemon);
    SCOPED(array_free) pid_t *descriptors = proc_list(process, "fd");
    SCOPED(pointer_free) char *status = proc_read_all(process, "status", NULL);
    SCOPED(pointer_free) char *maps = proc_read_all(process, "maps", NULL);
    ck_assert(descriptors && status && maps);
    long anonymous = 1024 * strtol(proc_field(status, "RssAnon"), NULL, 10);
    least->descriptors = MIN(least->descriptors, arrlen(descriptors));
    least->anonymous = MIN(least->anonymous, anonymous);
    least->mappings = MIN(least->mappings, count_occurrences(maps, "\n"));
}

/* The daemon scans at once when its last process ends, so it finds the successor with no delay. */
static void restart(struct churn *churn)
{
    struct child old = churn->target;
    churn->target = target_start(test_format("./%s 12 0 churn", churn->name));
    if (old.pid)
        child_finish(&old);
    churn->restarts++;
}

static struct footprint churn_for(struct churn *churn, int64_t length)
{
    struct footprint least = {0, LONG_MAX, LONG_MAX, LONG_MAX, ""};
    ck_assert_int_eq(truncate("heap", 0), 0);
    for (int64_t end = clock_now() + length; clock_now() < end;) {
        restart(churn);
        daemon_await_sampling(&churn->daemon, churn->target.pid, true);
        /* By now the first tick has opened the threads' files. */
        for (int i = 0; i < 5; i++) {
            target_nudge(&churn->target);
            child_read_line(&churn->target);
            if (i >= 2)
                note_least(&least, churn->daemon.pid);
        }
    }
    while (!*test_read_file("heap"))
        usleep(5000);
    least.heap = read_number("sort -n heap | head -n 1");
    churn->windows += read_number("wc -l <heap");
    return least;
}

static bool holds_a_program(pid_t daemon)
{
    return *run("find /proc/%d/fd -lname '*/server' -o -lname '*.so*'", daemon).out;
}

/* With no target the daemon empties its caches, so these figures have next to no noise. */
static struct footprint rest(struct churn *churn, long expected_descriptors)
{
    child_finish(&churn->target);
    churn->target.pid = 0;
    while (holds_a_program(churn->daemon.pid))
        usleep(20000);
    struct footprint least = {0, LONG_MAX, LONG_MAX, LONG_MAX, ""};
    test_write_file("idle-heap", "");
    do
        note_least(&least, churn->daemon.pid);
    while (usleep(10000) == 0 && count_occurrences(test_read_file("idle-heap"), "\n") < 2);
    /* On a busy machine, a worker's pipe may have been open all that time. A leak would stay. */
    for (int64_t end = clock_now() + 3 * SECOND;
         least.descriptors > expected_descriptors && clock_now() < end; usleep(10000))
        note_least(&least, churn->daemon.pid);
    least.heap = read_number("sort -n idle-heap | head -n 1");
    unlink("idle-heap");
    least.files = run("readlink /proc/%d/fd/* | sort | xargs", churn->daemon.pid).out;
    return least;
}

static void compare(const char *when, struct footprint early, struct footprint late,
                    long heap_slack, long count_slack)
{
    /* The unwinder's cache is allocated at once, but its pages come into use at any time. */
    enum { ANONYMOUS_SLACK = 6 << 20, MAPPING_SLACK = 4 };
    if (quick_or_soak(false, true))
        printf("  %s: heap %+ld B (of %ld allowed), anonymous memory %ld -> %ld kB, descriptors "
               "%ld -> %ld, mappings %ld -> %ld\n",
               when, late.heap - early.heap, heap_slack, early.anonymous / 1024,
               late.anonymous / 1024, early.descriptors, late.descriptors, early.mappings,
               late.mappings);
    fflush(stdout);
    ck_assert_int_le(late.heap - early.heap, heap_slack);
    ck_assert_msg(late.descriptors - early.descriptors <= count_slack,
                  "%ld descriptors, then %ld:\n%s%s", early.descriptors, late.descriptors,
                  early.files, late.files);
#ifndef __SANITIZE_ADDRESS__ /* which holds freed memory back */
    ck_assert_int_le(late.anonymous - early.anonymous, ANONYMOUS_SLACK);
    ck_assert_int_le(late.mappings - early.mappings, MAPPING_SLACK);
#endif
}

TEST(memory_and_descriptors_stay_flat_while_targets_restart_and_churn_threads)
{
    /* At rest only the list of the host's processes varies. At work, caches fill for a long time,
     * as rare addresses turn up. */
    enum { RESTING_SLACK = 32 << 10, WORKING_SLACK = 1 << 20, DESCRIPTOR_SLACK = 6 };
    const char *asked = getenv("SOAK_SECONDS");
    int64_t length = asked ? strtol(asked, NULL, 10) * SECOND : quick_or_soak(1, 1200) * SECOND;
    struct churn churn = {.name = daemon_alias("server", "churn")};
    test_write_file("heap", "");
    churn.daemon = daemon_start_shimmed(test_format("--keep 3s -r 100 %s", churn.name));

    churn_for(&churn, length / 20);
    struct footprint first_rest = rest(&churn, LONG_MAX);
    churn.restarts = churn.windows = 0;
    churn_for(&churn, length * 3 / 20);
    struct footprint early = churn_for(&churn, length / 10);
    churn_for(&churn, length * 6 / 10);
    struct footprint late = churn_for(&churn, length / 10);
    struct footprint last_rest = rest(&churn, first_rest.descriptors);
    const char *log = daemon_end(&churn.daemon, SIGTERM);

    if (quick_or_soak(false, true))
        printf("%s of churn, with %ld restarts and %ld windows between the rests\n",
               duration_show(length).text, churn.restarts, churn.windows);
    compare("at work", early, late, WORKING_SLACK, DESCRIPTOR_SLACK);
    /* A slow read adds a proxy, with one socket and one mapping, and up to four stay. */
    long new_proxies = MIN(MAX(last_rest.mappings - first_rest.mappings, 0), 3);
    compare("at rest", first_rest, last_rest, RESTING_SLACK, new_proxies);
    ck_assert_int_le(count_occurrences(log, "sampling process"), 12 + length / (60 * SECOND));
}
