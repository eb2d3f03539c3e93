#include <signal.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "sampler/target/proc.h"
#include "tests/harness/daemons.h"
#include "tests/harness/ordeal.h"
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

static size_t count_windows(const char *name)
{
    const struct store_entry *windows = daemon_windows(name);
    return arrlenu(windows);
}

TEST(sigkill_loses_only_the_open_window_and_harms_nobody)
{
    const char *name = daemon_alias("ordeals", "hardy");
    struct child target = target_start(test_format("./%s steady", name));
    uint64_t random = 8;
    long kills = quick_or_soak(10, 100), timed = 0, prompt = 0;
    int64_t worst = 0;
    for (long round = 0; round < kills; round++) {
        size_t before = round ? count_windows(name) : 0;
        struct child daemon = daemon_start(test_format("--window 50ms -r 500 %s", name));
        /* The others die while they start, or name their first window. */
        bool is_settled = round % 2 == 0;
        if (is_settled)
            daemon_await_windows(name, 2);
        usleep((useconds_t)(random_fraction(&random) * 2 * WINDOW / MICROSECOND));
        size_t seen = count_windows(name);
        int64_t killed_at = clock_read(CLOCK_REALTIME);
        kill(daemon.pid, SIGKILL);
        struct result result = child_finish(&daemon);
        ck_assert_int_eq(result.status, 128 + SIGKILL);

        ordeal_assert_free(&target);
        ck_assert_uint_ge(count_windows(name), seen);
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

/* The daemon looks at once when its last process ends, so it finds the successor with no delay. */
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
    struct footprint least = {0, LONG_MAX, LONG_MAX, LONG_MAX};
    ck_assert_int_eq(truncate("heap", 0), 0);
    for (int64_t end = clock_now() + length; clock_now() < end;) {
        restart(churn);
        daemon_await_sampling(&churn->daemon, churn->target.pid, true);
        /* By now the first tick has opened the threads' files. */
        for (int i = 0; i < 8; i++) {
            target_nudge(&churn->target);
            child_read_line(&churn->target);
            if (i >= 4)
                note_least(&least, churn->daemon.pid);
        }
    }
    while (!*test_read_file("heap"))
        usleep(5000);
    least.heap = read_number("sort -n heap | head -n 1");
    churn->windows += read_number("wc -l <heap");
    return least;
}

static void print_footprint(const char *when, struct footprint footprint)
{
    printf("  %-6s heap %ld B, anonymous memory %ld kB, %ld descriptors, %ld mappings\n", when,
           footprint.heap, footprint.anonymous / 1024, footprint.descriptors, footprint.mappings);
}

TEST(memory_and_descriptors_stay_flat_while_targets_restart_and_churn_threads)
{
    /* Caches fill a little all the time, as rare addresses turn up. The unwinder's is allocated
     * at the start, but its pages come into use at any time. */
    enum { HEAP_SLACK = 48 << 10, ANONYMOUS_SLACK = 6 << 20, COUNT_SLACK = 4 };
    enum { WARMING_FACTOR = 20 }; /* a quick run ends before they are warm */
    const char *asked = getenv("SOAK_SECONDS");
    int64_t length = (asked ? strtol(asked, NULL, 10) : quick_or_soak(2, 1200)) * SECOND;
    struct churn churn = {.name = daemon_alias("server", "churn")};
    restart(&churn);
    test_write_file("heap", "");
    churn.daemon = daemon_start_shimmed(test_format("--keep 3s -r 100 %s", churn.name));

    churn_for(&churn, length / 5);
    struct footprint early = churn_for(&churn, length / 10);
    churn.restarts = churn.windows = 0;
    churn_for(&churn, length * 6 / 10);
    struct footprint late = churn_for(&churn, length / 10);
    const char *log = daemon_end(&churn.daemon, SIGTERM);
    if (quick_or_soak(false, true)) {
        printf("%s of churn, with %ld restarts and %ld windows between the measurements\n",
               duration_show(length).text, churn.restarts, churn.windows);
        print_footprint("early", early);
        print_footprint("late", late);
        printf("  the check allows %d B a restart, or %d B a window\n",
               HEAP_SLACK / (int)churn.restarts, HEAP_SLACK / (int)churn.windows);
        fflush(stdout);
    }
    ck_assert_int_le(late.heap, early.heap + HEAP_SLACK * quick_or_soak(WARMING_FACTOR, 1));
    ck_assert_int_le(late.descriptors, early.descriptors + COUNT_SLACK);
    ck_assert_int_le(count_occurrences(log, "sampling process"), 12 + length / (60 * SECOND));
#ifndef __SANITIZE_ADDRESS__ /* which holds freed memory back */
    ck_assert_int_le(late.anonymous, early.anonymous + ANONYMOUS_SLACK);
    ck_assert_int_le(late.mappings, early.mappings + COUNT_SLACK);
#endif
}
