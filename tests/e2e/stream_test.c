/* Busy threads, read by perf events that run free. */
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

static char *record_stream(const char *target, const char *options)
{
    require_perf();
    char *folded = recording_of(target_start(target).pid, test_format("--stop never %s", options));
    ck_assert(recording_stat("stops") == 0 && recording_stat("complete_share") > 0.995);
    return folded;
}

static const struct {
    const char *target, *options, *pattern;
    double share;
} shares[] = {
    {"steady_work cycle", "-d 3 -r 100", ";main;first", 0.25},
    {"steady_work cycle", "-d 1 -r 997", ";main;first", 0.25},
    {"steady_work deep", "-d 2 -r 499", "^_start;.*;main;(descend;){48}descend", 0.1},
    {"steady_work stall", "-d 2 -r 499", ";main;sleep_until_phase;usleep", 0.2},
    {"steady_work burst", "-d 2 -r 499 --thread burster", ";sleep_until_phase", 0.9},
};

LONELY_TEST_EACH(shares_are_true_by_streaming, COUNT_OF(shares))
{
    char *folded = record_stream(shares[_i].target, shares[_i].options);
    ck_assert_int_gt(recording_stat("streamed_samples"), 50);
    assert_share(folded, shares[_i].pattern, shares[_i].share);
}

LONELY_TEST(streams_that_start_and_end_leave_the_total_exact)
{
    char *folded = record_stream("steady_work stall", "-d 3 -r 500");
    ck_assert_int_le(labs(stacks_count(folded, ";main") - 1500),
                     15 + (long)(500 * recording_stat("lost_seconds")));
}

LONELY_TEST(a_steady_thread_gets_the_rate_asked_from_few_ticks)
{
    require_perf();
    pid_t pid = target_start("steady_work cycle").pid;
    char *folded = recording_of(pid, "--stop never -d 2 -r 99");
    double on_cpu =
        strtod(run_ok("awk '{print $1 / ($1 + $2)}' /proc/%d/schedstat", pid).out, NULL);
    ck_assert_int_le(labs(stacks_count(folded, ";main") - 198), 10);
    ck_assert_double_gt(recording_stat("stack_rate"), 85 * on_cpu);
    ck_assert_double_le(recording_stat("stack_rate"), 99.01);
    ck_assert_int_lt(recording_stat("ticks"), 80);
    ck_assert(recording_stat("ticks_saved_by_budget") == 0);
    ck_assert(recording_stat("ticks") + recording_stat("ticks_saved_by_streams") +
                  recording_stat("missed_ticks") ==
              198);
}

LONELY_TEST(the_rate_shown_is_of_stacks_read_and_queued_threads_keep_their_time)
{
    char *folded = record_stream("steady_work read", "-d 2 -r 99 --thread reader");
    ck_assert_int_gt(recording_stat("streamed_samples"), 100);
    life_events_assert_threads(folded, ";read_zeros", 14, 17);
    if (sysconf(_SC_NPROCESSORS_ONLN) <= 4)
        ck_assert_double_lt(recording_stat("stack_rate"), 50);
}

/* Stops at this rate would take several times the budget. */
LONELY_TEST(streams_take_over_from_stops_when_the_budget_is_short)
{
    require_perf();
    char *folded = recording_of(target_start("steady_work cycle").pid, "-d 2 -r 997 --budget 3");
    ck_assert_double_gt(recording_stat("streamed_samples"), 3 * recording_stat("stops"));
    ck_assert_double_gt(recording_stat("complete_share"), 0.995);
    assert_share(folded, ";main;first", 0.25);
}

TEST(within_the_budget_a_busy_thread_is_stopped)
{
    require_perf();
    recording_of(target_start("steady_work cycle").pid, "-d 1 -r 49 --budget 100");
    ck_assert(recording_stat("streamed_samples") == 0 && recording_stat("stops") > 0);
}

static void await_streams(pid_t stacktap, const char *comparison)
{
    require_root(); /* for the size of the ring */
    /* A stream's ring is far larger than an armed event's. */
    run_ok("until [ $(grep -A1 perf_event /proc/%d/smaps | grep -cE 'Size: +[0-9]{4}') %s 0 ]; "
           "do sleep 0.01; done",
           stacktap, comparison);
}

/* A second thread makes the call while the first has a stream. */
LONELY_TEST(a_stream_that_an_execve_ends_gives_way_to_the_new_program)
{
    require_perf();
    test_write_file(
        "first.c",
        "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n"
        "void *next(void *p) { getchar(); execlp(\"steady_work\", \"next\", \"cycle\", NULL); }\n"
        "int main(void) { pthread_t t; pthread_create(&t, 0, next, 0); puts(\"ready\");"
        " fflush(stdout); for (;;); }\n");
    run_ok("cc -w -pthread -o first first.c");
    struct child target = target_start("./first");
    struct child recorder = recording_start(target.pid, "--stop never -d 1500ms -r 499");
    await_streams(recorder.pid, "-gt");
    target_nudge(&target);
    ck_assert_int_gt(stacks_count(recording_finish(&recorder), ";main;(first|second)"), 200);
}

TEST(a_short_budget_without_perf_events_blames_no_limit)
{
    const char *said =
        run_ok("stacktap record %d -d 500ms --stop all -r 997 --budget 2 -o out.folded",
               target_start("steady_work cycle").pid)
            .err;
    assert_contains(said, "lowered to stay within");
    assert_lacks(said, "ulimit -l");
}

static void await_cpu_time(pid_t pid, int milliseconds)
{
    run_ok("read start rest </proc/%d/schedstat; until read now rest </proc/%d/schedstat; "
           "[ $((now - start)) -gt %d000000 ]; do sleep 0.01; done",
           pid, pid, milliseconds);
}

TEST(samples_that_the_kernel_drops_are_counted)
{
    require_perf();
    pid_t pid = target_start("steady_work cycle").pid;
    struct child recorder = recording_start(pid, "--stop never -d 1h -r 997");
    await_streams(recorder.pid, "-gt");
    kill(recorder.pid, SIGSTOP);
    await_cpu_time(pid, 200); /* the ring holds 60 ms */
    kill(recorder.pid, SIGCONT);
    await_cpu_time(pid, 100); /* the kernel tells of them with a later sample */
    kill(recorder.pid, SIGINT);
    recording_finish(&recorder);
    ck_assert_int_gt(recording_stat("dropped_samples"), 20);
    assert_contains(test_read_file(recorder.err_path), "dropped by the kernel");
}

TEST(a_suspended_recorder_leaves_no_stream_running)
{
    require_perf();
    struct child recorder =
        recording_start(target_start("steady_work cycle").pid, "--stop never -d 1h");
    await_streams(recorder.pid, "-gt");
    kill(recorder.pid, SIGTSTP);
    await_streams(recorder.pid, "-eq");
    kill(recorder.pid, SIGCONT);
    await_streams(recorder.pid, "-gt");
    kill(recorder.pid, SIGINT);
    ck_assert_int_gt(stacks_count(recording_finish(&recorder), ";main"), 0);
}

LONELY_TEST_EACH(rings_shrink_to_the_limit_on_locked_memory, 2)
{
    require_root();
    require_perf();
    struct child target = target_start("steady_work read");
    const char *said = run_ok("ulimit -l 64; setpriv --bounding-set -ipc_lock stacktap record %d "
                              "-d 1 -r 499 -o out.folded --stats stats.json %s",
                              target.pid, _i ? "--stop never" : "")
                           .err;
    target_nudge(&target);
    ck_assert_str_eq(child_read_line(&target), "0");
    ck_assert_msg(recording_stat("complete_share") > 0.95, "%s", said);
    assert_lacks(said, "another tracer");
}

LONELY_TEST(the_limit_on_locked_memory_is_named_when_it_costs_stacks)
{
    require_root();
    require_perf();
    if (sysconf(_SC_NPROCESSORS_ONLN) > 4)
        test_skip("each CPU adds to the memory that perf events may lock");
    const char *said = run_ok("ulimit -l 0; setpriv --bounding-set -ipc_lock stacktap record %d "
                              "-d 0.3 --stop never -o out.folded",
                              target_start("busy_threads 200").pid)
                           .err;
    assert_contains(said, "ulimit -l");
    assert_lacks(said, "another tracer");
}
