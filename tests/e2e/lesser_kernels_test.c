/* Kernels that lack a file of /proc or a system call, staged from outside stacktap. */
#include <signal.h>

#include "base/array.h"
#include "tests/harness/daemons.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"
#include "tests/harness/serving.h"
#include "tests/harness/stripped.h"

#define NO_SCHEDSTAT "ABSENT=,schedstat,sched,wchan,"
#define LINUX_4_18 "ABSENT=,mnt_id,pressure, old_kernel"
#define WARNING "time queued for a CPU counts as running"

static const struct {
    const char *setting;
    bool has_queued;
} kernels[] = {
    {NO_SCHEDSTAT, false},
    {"ZEROED=,schedstat,", false},
    {"ZEROED=,wchan,", true},
    {LINUX_4_18, true},
};

/* A command that runs stacktap there. */
static const char *stacktap_on(const char *setting)
{
    run_ok("test -e shim.so || cc -shared -fPIC -o shim.so '%s'",
           test_source("tests/sources/lesser_kernel_shim.c"));
    return test_format("env LD_PRELOAD=\"$PWD/shim.so\" "
                       "ASAN_OPTIONS=\"$ASAN_OPTIONS:verify_asan_link_order=0\" %s stacktap",
                       setting);
}

static pid_t start_blocked(const char *command)
{
    pid_t pid = target_start(command).pid;
    run_ok("for i in 1 2 3; do while grep -q running /proc/%d/task/*/syscall; do :; done; done",
           pid);
    return pid;
}

static pid_t start_deadlocked(void)
{
    pid_t pid = target_start("incidents piling").pid;
    run_ok("until stacktap dump %d | grep -q DEADLOCK; do :; done", pid);
    return pid;
}

TEST_EACH(a_recording_has_whole_stacks_and_no_made_up_queued_time, COUNT_OF(kernels))
{
    const char *stacktap = stacktap_on(kernels[_i].setting);
    bool has_queued = kernels[_i].has_queued;
    pid_t busy = target_start("busy_threads 3").pid;
    struct result result =
        run_ok("%s record %d -r 500 -d 200ms -o out.folded -o out.pb.gz", stacktap, busy);
    const char *folded = test_read_file("out.folded");
    ck_assert_int_gt(stacks_count(folded, "heavy;spin"), 0);
    ck_assert_int_gt(stacks_count(folded, "_start;.*main;"), 0);
    ck_assert_int_eq(stacks_count(folded, "truncated"), 0);
    kill(busy, SIGKILL);
    ck_assert_int_eq(count_occurrences(result.err, WARNING), !has_queued);
    ck_assert_int_eq(count_occurrences(result.err, " s queued"), has_queued);
    ck_assert_int_eq(count_occurrences(run_ok("stacktap report out.pb.gz").out, "% queued, "),
                     has_queued);
    if (has_queued)
        return;
    assert_contains(run("stacktap report out.pb.gz --mode queued").err, "kernel did not count");
    assert_lacks(run_ok("stacktap report out.pb.gz --timeline").out, "Queued");
}

TEST_EACH(a_dump_finds_a_deadlock_and_only_a_real_one, COUNT_OF(kernels))
{
    const char *stacktap = stacktap_on(kernels[_i].setting);
    pid_t stuck = start_deadlocked();
    struct result plain = run("stacktap dump %d", stuck),
                  lesser = run("%s dump %d", stacktap, stuck);
    ck_assert_int_eq(lesser.status, plain.status);
    assert_contains(lesser.out, "DEADLOCK");
    assert_contains(lesser.out, "hold_then_cross");
    assert_lacks(lesser.out, "truncated");

    static const char *const healthy[] = {"incidents idle_pool", "futex_waits contended"};
    for (size_t i = 0; i < COUNT_OF(healthy); i++) {
        pid_t pid = target_start(healthy[i]).pid;
        assert_lacks(run_ok("%s dump %d", stacktap, pid).out, "DEADLOCK");
        kill(pid, SIGKILL);
    }
}

TEST_EACH(the_daemon_saves_a_deadlock_and_the_server_gives_it, COUNT_OF(kernels))
{
    const char *stacktap = stacktap_on(kernels[_i].setting);
    struct child daemon =
        child_start("%s daemon --dir store --window 100ms %d", stacktap, start_deadlocked());
    daemon_await_log(&daemon, "deadlock");
    daemon_await_windows("incidents", 1);
    ck_assert_int_eq(count_occurrences(daemon_end(&daemon, SIGTERM), WARNING),
                     !kernels[_i].has_queued);
    assert_contains(run_ok("stacktap report store --locks").out, "hold_then_cross");

    struct server server = server_start(test_format("%s serve store", stacktap));
    const char *time = run_ok("cd store/incidents; f=$(echo */*deadlock*.txt); "
                              "printf %%s $f | sed -E 's|/(..)(..)([^Z]*Z).*|T\\1:\\2:\\3|'")
                           .out;
    const char *uri = test_format("/incident?process=incidents&kind=deadlock&time=%s", time);
    assert_contains(server_get(&server, uri, 200).body, "hold_then_cross");
    ck_assert_int_eq(count_occurrences(server_get(&server, "/metrics", 200).body, "=\"queued\"}"),
                     kernels[_i].has_queued);
    server_stop(&server);
}

TEST_EACH(top_shows_queued_time_only_where_it_is_known, COUNT_OF(kernels))
{
    const char *screen = run_ok("%s top %d --interval 100ms -d 250ms",
                                stacktap_on(kernels[_i].setting), start_deadlocked())
                             .out;
    assert_contains(screen, kernels[_i].has_queued ? " queued, " : " running or queued, ");
    assert_lacks(screen, "truncated");
}

TEST(the_view_of_the_machine_says_what_is_unknown)
{
    if (run("unshare -pf --mount-proc true").status != 0)
        test_skip("namespaces are forbidden here");
    const char *screen =
        run_ok("unshare -pf --kill-child --mount-proc %s top --interval 100ms -d 250ms",
               stacktap_on("ABSENT=,schedstat,pressure, old_kernel"))
            .out;
    assert_contains(screen, "Pressure  unknown");
    assert_contains(screen, "      -   0 ");
}

TEST(a_watch_without_schedstat_tells_moving_threads_from_still_ones)
{
    pid_t pid = target_start("incidents spinning_holder").pid;
    json_t *dump =
        dumping_parse(run("%s dump %d --watch 300ms --json", stacktap_on(NO_SCHEDSTAT), pid).out);
    json_t *holder = dumped_thread(dump, "holder"), *main = dumped_thread(dump, "incidents");
    ck_assert(json_is_false(dumped_at(holder, "watch.never_moved")));
    ck_assert(json_is_null(dumped_at(holder, "watch.queued_share")));
    ck_assert_double_gt(dumped_real(holder, "watch.cpu_share"), 0);
    ck_assert(json_is_true(dumped_at(main, "watch.never_moved")));
}

TEST(streams_keep_their_weight_without_schedstat)
{
    require_perf();
    pid_t pid = target_start("busy_threads 1").pid;
    run_ok("%s record %d -r 1000 -d 400ms --stop never -o out.folded", stacktap_on(NO_SCHEDSTAT),
           pid);
    const char *folded = test_read_file("out.folded");
    ck_assert_double_eq_tol(
        (double)stacks_count(folded, ";spin") / (double)stacks_count(folded, "."), 0.5, 0.1);
}

LONELY_TEST(sensitive_calls_are_undisturbed_without_schedstat_or_perf_events)
{
    require_x86_64(); /* elsewhere, a call that a stop has failed cannot be restarted */
    struct child target = target_start("sensitive");
    struct child recorder =
        child_start("%s record %d -r 1000 -d 1s --budget 100 -o out.folded --stats stats.json",
                    stacktap_on(NO_SCHEDSTAT " forbid perf_event_open --"), target.pid);
    recording_await_start(&recorder);
    /* A first stop may cut a write that was never seen blocked. */
    run_ok("until [ $(awk '/^syscr/ {print $2}' /proc/%d/io) -gt 2000 ]; do :; done", recorder.pid);
    target_nudge(&target);
    recording_finish(&recorder);
    const char *report = child_finish(&target).out;
    ck_assert_msg(!strchr(report, ' '), "the target suffered:\n%s", report);
    ck_assert_int_eq(recording_stat("cut_transfers"), 0);
    ck_assert_int_gt(recording_stat("stops"), 0);
}

TEST(waits_that_only_wchan_explains_are_given_no_cause)
{
    const char *stacktap = stacktap_on("ZEROED=,wchan,");
    pid_t fifo = start_blocked("blocked_on unopened_fifo"),
          timed = start_blocked("futex_waits timed");
    const char *text = run_ok("%s dump %d", stacktap, fifo).out;
    assert_lacks(text, "other end");
    assert_contains(text, "openat");
    /* A stop turns its call into restart_syscall. */
    run_ok("stacktap dump %d --stop all", timed);
    run_ok("while grep -q running /proc/%d/task/*/syscall; do :; done", timed);
    text = run_ok("%s dump %d", stacktap, timed).out;
    assert_contains(text, "an unknown call, resumed after a stop");
    assert_lacks(text, "DEADLOCK");
}

TEST(a_containers_debug_file_is_found_on_linux_4_18)
{
    if (run("unshare -rm true").status != 0)
        test_skip("namespaces are forbidden here");
    const char *id = stripped_build("-static");
    /* Its root folder is ours, so only the mount's id shows that its files are others. */
    test_write_file("contain.sh",
                    test_format("mount -t tmpfs none debug && mkdir -p debug/.build-id/%.2s && "
                                "cp kept.debug debug/x && "
                                "ln -s /usr/lib/debug/x debug/.build-id/%.2s/%s.debug && "
                                "mount --bind debug /usr/lib/debug && exec bin/app",
                                id, id, id + 2));
    if (run("mkdir debug && test -d /usr/lib/debug").status != 0)
        test_skip("there is no /usr/lib/debug to mount over");
    pid_t pid = start_blocked("unshare -rm sh contain.sh");
    assert_contains(run_ok("%s dump %d", stacktap_on(LINUX_4_18), pid).out, "hidden_wait");
}

TEST(without_the_syscall_file_each_command_names_that_cause)
{
    const char *stacktap = stacktap_on("ABSENT=,syscall,schedstat,wchan,");
    pid_t pid = target_start("incidents idle_pool").pid;
    const char *commands[] = {
        test_format("record %d -d 100ms", pid),
        test_format("record %d -d 100ms --stop all", pid),
        "record -- touch started",
        test_format("dump %d", pid),
        test_format("top %d -d 250ms", pid),
        test_format("daemon --dir store %d", pid),
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct result result = run("%s %s", stacktap, commands[i]);
        ck_assert_msg(result.status == 1, "%s gave %d", commands[i], result.status);
        assert_contains(result.err, "this kernel has no /proc/PID/syscall");
        assert_lacks(result.err, "zombie");
    }
    run_ok("test ! -e started");
}
