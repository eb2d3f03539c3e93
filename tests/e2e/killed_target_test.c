/* What `record` and the daemon say when a signal ends a target. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "target/live/exit_status.h"
#include "tests/harness/daemons.h"
#include "tests/harness/dumping.h"
#include "tests/harness/life_events.h"

static json_t *killed_in_stats(void)
{
    static json_t *stats; /* lasts until the test ends */
    json_decref(stats);
    stats = json_load_file("stats.json", 0, NULL);
    return dumped_at(stats, "killed");
}

TEST(record_names_the_signal_that_ended_its_command)
{
    struct result result = run(
        "ulimit -c 0; stacktap record -o out.folded --stats stats.json -- sh -c 'kill -TERM $$'");
    ck_assert_int_eq(result.status, 128 + SIGTERM);
    assert_contains(result.err, " was killed by SIGTERM\n");
    ck_assert_int_eq(dumped_number(killed_in_stats(), "0.signal"), SIGTERM);
}

TEST(a_status_that_only_looks_like_a_signal_is_not_called_one)
{
    struct result result =
        run("stacktap record -o out.folded --stats stats.json -- sh -c 'exit 139'");
    ck_assert_ptr_null(strstr(result.err, "killed"));
    ck_assert_str_eq(dumped_show(killed_in_stats()), "[]");
}

TEST(a_core_is_mentioned)
{
    if (run("grep -qx core /proc/sys/kernel/core_pattern && ulimit -c unlimited").status != 0)
        test_skip("cores do not go to the working directory");
    assert_contains(
        run("stacktap record -o out.folded -- sh -c 'ulimit -c unlimited; kill -SEGV $$'").err,
        "killed by SIGSEGV and dumped core; 'stacktap dump CORE'");
}

TEST(record_names_the_signal_that_left_its_target_a_zombie)
{
    struct child target = life_events_start(WAY_USER, "steady");
    struct child recorder = life_events_record(WAY_USER, target.pid, "");
    kill(target.pid, SIGKILL);
    assert_contains(child_finish(&recorder).err,
                    test_format("process %d was killed by SIGKILL\n", target.pid));
    ck_assert_str_eq(dumped_text(killed_in_stats(), "0.name"), "SIGKILL");
}

TEST(record_names_the_signal_though_the_target_was_reaped_first)
{
    struct child target = target_start("blocked_on in_sleep");
    int status, pidfd = exit_status_open(target.pid);
    struct child recorder = recording_start(target.pid, "");
    kill(recorder.pid, SIGSTOP);
    life_events_await_state(recorder.pid, 'T');
    kill(target.pid, SIGTERM);
    child_finish(&target);
    kill(recorder.pid, SIGCONT);
    const char *said = child_finish(&recorder).err;
    if (pidfd < 0 || run("uname -r | grep -q '^6\\.1[34]\\.'").status == 0)
        test_skip("this kernel forgets how a process ended");
    ck_assert(exit_status_read(target.pid, 0, pidfd, &status));
    assert_contains(said, "was killed by SIGTERM\n");
}

TEST(the_daemon_logs_the_signal_that_ended_a_target_and_none_for_an_exit)
{
    const char *name = daemon_alias("server", "doomed");
    struct child first = target_start(test_format("./%s 1 0", name));
    struct child daemon = daemon_start(name);
    daemon_await_log(&daemon, test_format("sampling process %d", first.pid));
    child_finish(&first);
    daemon_await_log(&daemon, "ended; waiting");
    pid_t second = target_start(test_format("./%s 1 0", name)).pid;
    daemon_await_log(&daemon, test_format("sampling process %d", second));
    kill(second, SIGTERM);
    daemon_await_log(&daemon, test_format("%s: process %d was killed by SIGTERM", name, second));
    ck_assert_ptr_null(strstr(daemon_end(&daemon, SIGTERM), test_format("%d was", first.pid)));
}
