/* Whatever the target does, it is sampled truly and goes on as it would have. */
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/proc.h"
#include "tests/harness/life_events.h"

static void stop_job(pid_t pid)
{
    kill(pid, SIGSTOP);
    ck_assert_int_eq(waitid(P_PID, pid, &(siginfo_t){0}, WSTOPPED), 0);
}

static void await_cpu_time(pid_t pid, int64_t more)
{
    clockid_t clock;
    ck_assert_int_eq(clock_getcpuclockid(pid, &clock), 0);
    for (int64_t end = clock_read(clock) + more; clock_read(clock) < end;)
        usleep(2000);
}

TEST_EACH(a_stopped_job_has_stacks_and_stays_stopped, WAY_COUNT)
{
    struct child target = life_events_start(_i, "steady 1");
    life_events_recording_of(_i, target.pid,
                             "-d 30ms"); /* by when its threads are in their places */
    stop_job(target.pid);
    target_nudge(&target);
    const char *folded = life_events_recording_of(_i, target.pid, "-d 100ms");
    life_events_assert_threads(folded, "^[^[].*;spin$", 0.9, 1.01);
    life_events_assert_threads(folded, "^[^[].*;doze;", 0.9, 1.01);
    life_events_await_state(target.pid, 'T');
    struct pollfd answer = {fileno(target.out), POLLIN, 0};
    ck_assert_int_eq(poll(&answer, 1, 0), 0);
    kill(target.pid, SIGCONT);
    life_events_assert_free(&target);
}

TEST_EACH(every_stop_and_continue_of_a_storm_takes_effect, WAY_COUNT)
{
    struct child target = life_events_start(_i, "steady 1");
    struct child recorder = life_events_record(_i, target.pid, "-r 2000");
    for (int64_t end = clock_now() + 300 * MILLISECOND; clock_now() < end;) {
        stop_job(target.pid);
        kill(target.pid, SIGCONT);
        target_nudge(&target);
        ck_assert_str_eq(child_read_line(&target), "alive");
    }
    kill(recorder.pid, SIGINT);
    life_events_assert_threads(recording_finish(&recorder), ";spin$", 0.7, 1.01);
    life_events_assert_free(&target);
}

TEST_EACH(execs_from_any_thread_neither_hang_nor_confuse_names, WAY_COUNT)
{
    run_ok("install -m 755 '%s' successor", test_built("targets/life_events"));
    struct child target = life_events_start(_i, "exec 25 ./successor");
    struct child recorder = life_events_record(_i, target.pid, "-r 2000 --threads");
    target_nudge(&target);
    ck_assert_str_eq(child_read_line(&target), "arrived");
    await_cpu_time(target.pid, 200 * MILLISECOND);
    kill(recorder.pid, SIGINT);
    const char *folded = recording_finish(&recorder);
    ck_assert_msg(stacks_count(folded, "^successor.*;main;.*after_exec;spin$") >= 100, "%.3000s",
                  run("grep -v ld-linux out.folded").out);
    ck_assert_double_lt(recording_stat("captures.refused"), 10);
    ck_assert_int_gt(stacks_count(folded, ";exit_with_input;"), 0);
    ck_assert_int_eq(child_finish(&target).status, 0);
}

TEST_EACH(forked_children_are_followed_and_their_parent_gets_each_status, WAY_COUNT)
{
    struct child target = life_events_start(_i, "forks");
    const char *folded = life_events_recording_of(_i, target.pid, "--children -r 1000");
    ck_assert_int_gt(stacks_count(folded, "breed_processes;flicker"), 0);
    ck_assert_double_gt(recording_stat("processes"), 3);
    ck_assert_int_eq(child_finish(&target).status, 0);
}

TEST_EACH(a_process_whose_leader_is_a_zombie_is_sampled_until_it_ends, WAY_COUNT)
{
    struct child target = life_events_start(_i, "leaderless");
    life_events_await_state(target.pid, 'Z');
    const char *folded = life_events_recording_of(_i, target.pid, "-d 200ms");
    life_events_assert_threads(folded, ";spin$", 0.7, 1.01);
    life_events_assert_threads(folded, ";doze;", 0.7, 1.01);
    ck_assert_double_eq(recording_stat("threads"), 3);
    struct child recorder = life_events_record(_i, target.pid, "-r 2000");
    ck_assert_int_eq(child_finish(&target).status, 0);
    recording_finish(&recorder);
}

TEST_EACH(short_lived_threads_are_seen, WAY_COUNT)
{
    struct child target = life_events_start(_i, "churn");
    const char *folded = life_events_recording_of(_i, target.pid, "");
    life_events_assert_threads(folded, ";breed_threads", 0.7, 1.01);
    ck_assert_msg(stacks_count(folded, ";flicker") >= 5, "%.3000s", folded);
    life_events_assert_threads(folded, "^", 2, 3.2);
    ck_assert_int_eq(child_finish(&target).status, 0);
}

TEST_EACH(threads_in_d_state_have_stacks_and_hold_nobody_up, WAY_COUNT)
{
    struct child target = life_events_start(_i, "stuck");
    const char *folded = life_events_recording_of(_i, target.pid, "");
    life_events_assert_threads(folded, "stick_for_good;stick;", 0.7, 1.01);
    life_events_assert_threads(folded, ";spin$", 0.7, 1.01);
    ck_assert_double_gt(recording_stat("ticks"), 30);
    life_events_assert_free(&target);
}

TEST_EACH(a_traced_process_has_its_blocked_threads_sampled_and_the_tracer_named, WAY_COUNT)
{
    struct child target = life_events_start(_i, "steady 1");
    SCOPED(array_free)
    pid_t *tids = proc_list(AT_FDCWD, proc_path("/proc/%d/task", target.pid).text);
    array_each(tid, tids)
        ck_assert_int_eq(ptrace(PTRACE_SEIZE, *tid, NULL, NULL), 0);
    struct result result = run("%s %d -d 0.2 -r 500", life_events_recorder(_i), target.pid);
    ck_assert_int_eq(result.status, _i == WAY_ALL);
    if (_i != WAY_NEVER) {
        assert_contains(result.err, "already traced");
        assert_contains(result.err, test_format("'kill %d'", getpid()));
    }
    if (_i == WAY_ALL)
        return;
    const char *folded = test_read_file("out.folded");
    life_events_assert_threads(folded, ";doze;", 0.7, 1.01);
    life_events_assert_threads(folded, ";spin$|^\\[truncated\\]$", 0.7, 1.01);
}

TEST_EACH(a_target_that_dies_mid_sample_is_reaped_while_we_sample_on, WAY_COUNT)
{
    struct child targets[6];
    const char *options = "-r 5000 --budget 90";
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        targets[i] = life_events_start(_i, "doomed 20");
        options = test_format("%s %d", options, targets[i].pid);
    }
    struct child survivor = life_events_start(_i, "doomed");
    struct child recorder = life_events_record(_i, survivor.pid, options);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        target_nudge(&targets[i]);
        ck_assert_int_eq(child_finish(&targets[i]).status, 42);
    }
    ck_assert_int_eq(waitpid(recorder.pid, NULL, WNOHANG), 0);
    kill(survivor.pid, SIGKILL);
    assert_contains(recording_finish(&recorder), ";spin ");
}

TEST_EACH(a_commands_status_is_never_lost, WAY_COUNT)
{
    const char *record = test_format("%s -r 10000 --budget 90 --", life_events_recorder(_i));
    life_events_program(_i, "targets/life_events");
    for (int milliseconds = 0; milliseconds < 9; milliseconds += 3)
        ck_assert_int_eq(run("%s ./life_events mortal %d", record, milliseconds).status, 42);
    ck_assert_int_eq(run("%s sh -c 'kill -9 $$'", record).status, 128 + SIGKILL);
    ck_assert_int_eq(run("env --ignore-signal=CHLD %s sh -c 'exit 3'", record).status, 3);
}

TEST(a_process_that_takes_over_the_pid_is_not_sampled)
{
    const char *isolated = "unshare --pid --fork --kill-child --mount-proc";
    if (run("%s true", isolated).status != 0)
        test_skip("cannot make a PID namespace");
    /* The recorder is suspended meanwhile, so it never sees the PID unused. */
    test_write_file("reuse.sh", "sleep 100 & old=$!\n"
                                "stacktap record $old -d 20 -r 500 -o out.folded 2>said & tap=$!\n"
                                "until grep -qs Sampling said; do sleep 0.01; done\n"
                                "kill -STOP $tap; kill $old; wait $old\n"
                                "with_pid $old life_events mortal 30000 || exit\n"
                                "kill -CONT $tap; wait $tap\n");
    struct result result = run("%s sh reuse.sh", isolated);
    ck_assert_int_eq(result.status, 0);
    assert_contains(test_read_file("said"), "until the target exited");
    assert_lacks(test_read_file("out.folded"), "spin");
}
