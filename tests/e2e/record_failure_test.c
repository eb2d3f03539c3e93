/* Whatever happens to the recorder, the target runs on and the samples are kept. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "tests/harness/life_events.h"

TEST_EACH(a_killed_recorder_leaves_a_free_target_and_no_partial_file, WAY_COUNT)
{
    struct child target = life_events_start(_i, "stuck 2");
    struct child recorder = life_events_record(_i, target.pid, "-r 10000 --budget 90");
    kill(recorder.pid, SIGKILL);
    child_finish(&recorder);
    life_events_assert_free(&target);
    ck_assert_str_eq(run_ok("ls -A").out, "life_events\nstacktap\n");
}

TEST_EACH(a_suspension_frees_the_target_and_is_reported_as_lost, WAY_NEVER)
{
    struct child target = life_events_start(_i, "stuck");
    struct child recorder = life_events_record(_i, target.pid, "-r 1000 -d 0.7");
    kill(recorder.pid, SIGTSTP);
    ck_assert_int_eq(waitid(P_PID, recorder.pid, &(siginfo_t){0}, WSTOPPED), 0);
    int64_t start = clock_now();
    while (clock_now() - start < 250 * MILLISECOND)
        life_events_assert_free(&target);
    kill(recorder.pid, SIGCONT);
    life_events_assert_threads(recording_finish(&recorder), "stick_for_good", 0.7, 1.01);
    ck_assert_double_ge(recording_stat("lost_seconds"), 0.24);
    ck_assert_double_eq(recording_stat("ticks") + recording_stat("missed_ticks") +
                            recording_stat("ticks_saved_by_budget"),
                        700);
    assert_contains(test_read_file(recorder.err_path), " lost");
}

static void make_full_pipe(const char *path)
{
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    for (char block[4096] = {0}; write(fd, block, sizeof block) > 0;)
        continue;
}

static void await_file(const char *path)
{
    for (int64_t end = clock_now() + 10 * SECOND; access(path, F_OK) != 0; usleep(2000))
        ck_assert_msg(clock_now() < end, "%s was never written", path);
}

/* Until the recorder is past its files it takes a signal to mean "finish". */
static void assert_can_be_ended(pid_t recorder)
{
    for (int64_t end = clock_now() + 10 * SECOND; !waitpid(recorder, NULL, WNOHANG); usleep(2000)) {
        ck_assert_msg(clock_now() < end, "SIGTERM does not end the recorder");
        kill(recorder, SIGTERM);
    }
}

TEST_EACH(a_full_pipe_holds_up_neither_target_nor_files_nor_a_signal, 4)
{
    struct child target = life_events_start(WAY_ALL, "steady");
    make_full_pipe("full");
    const char *subject =
        _i / 2 ? "-- ./life_events mortal 50" : test_format("-d 0.1 %d", target.pid);
    struct child recorder = child_start("%s -r 500 -o - %s %d>full", life_events_recorder(WAY_ALL),
                                        subject, 1 + _i % 2);
    await_file("stats.json");
    assert_contains(test_read_file("out.folded"), ";spin ");
    life_events_assert_free(&target);
    assert_can_be_ended(recorder.pid);
}

TEST_EACH(a_closed_pipe_or_descriptor_costs_no_samples, 3)
{
    const char *redirection = (const char *[]){"-o - >&9", "2>&9", "<&- >&- 2>&-"}[_i];
    struct child target = life_events_start(WAY_ALL, "steady");
    struct result result = run("mkfifo pipe; exec 8<>pipe 9>pipe 8<&-; TMPDIR=. %s %d -d 0.2 %s",
                               life_events_recorder(WAY_ALL), target.pid, redirection);
    ck_assert_int_eq(result.status, _i == 0);
    assert_lacks(result.err, "were saved");
    ck_assert_double_eq_tol(recording_stat("duration_seconds"), 0.2, 0.005);
    assert_contains(test_read_file("out.folded"), ";spin ");
}

static void assert_rescued(struct result result, const char *cause)
{
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, cause);
    assert_contains(result.err, "the samples were saved in ./stacktap-");
    assert_contains(run_ok("stacktap flamegraph stacktap-*/*").out, "spin");
}

TEST(samples_are_rescued_from_a_file_size_limit)
{
    pid_t pid = target_start("life_events steady").pid;
    assert_rescued(run("TMPDIR=. prlimit --fsize=4096 stacktap %d -d 0.1 -o out.svg", pid),
                   "too large");
    ck_assert_int_ne(run("ls -A | grep svg").status, 0);
}

TEST_EACH(samples_are_rescued_from_a_full_disk, 2)
{
    const char *mount = "mount -t tmpfs -o size=4k none small";
    if (run("mkdir small && unshare --mount %s", mount).status != 0)
        test_skip("cannot mount a file system");
    assert_rescued(run("TMPDIR=. unshare --mount sh -c '%s && echo >small/filler && "
                       "stacktap %d -d 0.1 %s small/out.folded'",
                       mount, target_start("life_events steady").pid, _i ? "-o - >" : "-o"),
                   "No space left");
}

TEST(samples_are_rescued_in_memory_when_the_temporary_directory_is_full_too)
{
    const char *mounts = "mount -t tmpfs -o size=4k none small && mount -t tmpfs none /dev/shm";
    if (run("mkdir small && unshare --mount sh -c '%s'", mounts).status != 0)
        test_skip("cannot mount a file system");
    struct result result = run_ok("TMPDIR=small unshare --mount sh -c '%s && echo >small/filler; "
                                  "stacktap %d -d 0.1 -o small/out.svg; "
                                  "stacktap flamegraph /dev/shm/stacktap-*/*'",
                                  mounts, target_start("life_events steady").pid);
    assert_contains(result.out, "spin");
}

TEST_EACH(few_descriptors_serve_many_threads, WAY_COUNT)
{
    struct child target = life_events_start(_i, "crowd 30");
    run_ok("prlimit --nofile=28 %s %d -d 0.3 -r 50", life_events_recorder(_i), target.pid);
    const char *folded = test_read_file("out.folded");
    ck_assert_double_eq(recording_stat("threads"), 231);
    life_events_assert_threads(folded, "^", 220, 245);
    life_events_assert_threads(folded, ";doze;", 120, 201);
    ck_assert_int_gt(stacks_count(folded, ";spin$"), 0);
}

TEST(too_few_descriptors_are_named_as_the_cause)
{
    pid_t pid = target_start("life_events steady").pid;
    for (int limit = 5; limit < 28; limit += 2) {
        /* LeakSanitizer needs descriptors of its own. */
        struct result result = run(
            "ASAN_OPTIONS=detect_leaks=0 prlimit --nofile=%d stacktap %d -d 50ms -o -", limit, pid);
        if (result.status == 0)
            assert_contains(result.out, ";main;");
        else
            assert_contains(result.err, "ulimit -n");
    }
}

LONELY_TEST(the_budget_holds_and_keeps_shares_true)
{
    struct child target = life_events_start(WAY_USER, "steady 3");
    const char *folded =
        life_events_recording_of(WAY_USER, target.pid, "-d 1.5 -r 10000 --budget 3");
    /* The first tick, which opens every file, is outside the budget. */
    ck_assert_double_lt(recording_stat("cpu_share"), 0.045);
    ck_assert_double_gt(recording_stat("ticks_saved_by_budget"), 5000);
    life_events_assert_threads(folded, ";spin$", 0.95, 1.01);
    life_events_assert_threads(folded, ";doze;", 2.85, 3.01);
}

/* The short run ends while most are still queued for their first read. */
TEST_EACH(every_thread_of_a_crowd_gets_its_whole_time, 2)
{
    enum { SLEEPERS = 2500 };
    struct child target = target_start("many_sleepers 2500");
    const char *folded = recording_of(target.pid, _i ? "-r 99 -d 0.5" : "-r 99 -d 0.02");
    long main_thread = stacks_count(folded, ";main;");
    ck_assert_int_gt(main_thread, 0);
    ck_assert_int_eq(stacks_count(folded, ";wait_for_work;"), SLEEPERS * main_thread);
    ck_assert_int_eq(stacks_count(folded, ";spin(;|$)"), main_thread);
    ck_assert_double_eq(recording_stat("threads"), SLEEPERS + 2);
}

LONELY_TEST(short_bursts_among_a_thousand_sleepers_get_their_share)
{
    struct child target = life_events_start(WAY_DEFAULT, "bursts 1000");
    struct child recorder = life_events_record(WAY_DEFAULT, target.pid, "-d 1.5 -r 500");
    target_nudge(&target);
    const char *folded = recording_finish(&recorder);
    double truth = strtod(child_finish(&target).out, NULL);
    double error = 4 * sqrt(truth * (1 - truth) / recording_stat("ticks"));
    /* A late tick stands for all that it missed, so one stall can move that many samples. */
    error += recording_stat("missed_ticks") / (recording_stat("duration_seconds") * 500);
    life_events_assert_threads(folded, ";burst(;|$)", truth - error, truth + error);
    life_events_assert_threads(folded, ";burst_now_and_then", 0.9, 1.1);
    life_events_assert_threads(folded, ";doze;", 900, 1001);
}
