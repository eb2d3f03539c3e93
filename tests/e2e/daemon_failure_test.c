#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/daemons.h"
#include "tests/harness/life_events.h"

static const char *start_server(struct child *target, const char *arguments)
{
    const char *name = daemon_alias("server", "web");
    *target = target_start(test_format("./%s %s", name, arguments));
    return name;
}

TEST(a_full_disk_is_logged_once_and_survived)
{
    struct child target;
    const char *name = start_server(&target, "1 0");
    struct child daemon = daemon_start_shimmed(name);
    daemon_await_windows(name, 1);
    run_ok("touch heap disk-full");
    daemon_await_log(&daemon, "No space left");
    while (count_occurrences(test_read_file("heap"), "\n") < 3)
        usleep(5000);
    unlink("disk-full");
    daemon_await_windows(name, 2);
    const char *log = daemon_end(&daemon, SIGTERM);
    ck_assert_int_eq(count_occurrences(log, "No space left"), 1);
    ck_assert_int_eq(count_occurrences(log, "saving again; "), 1);
    ck_assert_ptr_nonnull(daemon_profile(name, 0)->samples);
}

TEST(a_step_of_the_clock_is_logged_and_windows_follow_it)
{
    struct child target;
    const char *name = start_server(&target, "1 0");
    int64_t started_at = clock_read(CLOCK_REALTIME);
    struct child daemon = daemon_start_shimmed(name);
    daemon_await_windows(name, 1);
    run_ok("ln -sfn 7200 clock-step");
    daemon_await_log(&daemon, "set forward by 2.0 h");
    daemon_await_windows(name, 2);
    run_ok("ln -s -- -3600 next && mv -T next clock-step");
    daemon_await_log(&daemon, "set back by 3.0 h");
    daemon_await_windows(name, 2);
    ck_assert_int_eq(count_occurrences(daemon_end(&daemon, SIGTERM), "the clock was set"), 2);

    struct store_entry *windows = daemon_windows(name);
    int64_t elapsed = clock_read(CLOCK_REALTIME) - started_at, span = 0;
    array_each(window, windows)
        span += window->span;
    ck_assert_int_le(span, elapsed);
    ck_assert_int_le(llabs(windows->time - (started_at - 3600 * SECOND)), elapsed);
    ck_assert_int_le(llabs(arrlast(windows).time - (started_at + 7200 * SECOND)), elapsed);
}

static bool is_ticking(pid_t daemon)
{
    return run("grep -qx stacktap-tick /proc/%d/task/*/comm", daemon).status == 0;
}

TEST(a_disk_that_hangs_holds_no_thread_and_pauses_the_counting)
{
    struct child target;
    const char *name = start_server(&target, "1 0 churn");
    struct child daemon = daemon_start_shimmed(name);
    daemon_await_windows(name, 1);
    test_write_file("disk-slow", "");
    while (access("disk-waits", F_OK) != 0)
        usleep(5000);
    for (; is_ticking(daemon.pid); usleep(100000)) {
        target_nudge(&target);
        child_read_line(&target);
    }
    ck_assert_str_eq(run("grep 'TracerPid:.[1-9]' /proc/%d/task/*/status", target.pid).out, "");
    usleep(400000); /* the gap itself */
    unlink("disk-slow");
    daemon_await_log(&daemon, "nothing was sampled for");
    daemon_await_windows(name, 2);
    daemon_end(&daemon, SIGTERM);

    /* What was counted meanwhile is kept, as one long window. */
    struct store_entry *windows = daemon_windows(name), *longest = windows;
    array_each(window, windows)
        longest = window->span > longest->span ? window : longest;
    ck_assert_int_gt(longest->span, 2 * SECOND);
    ck_assert_int_gt(longest->cpu + longest->queued + longest->wait, 2 * longest->span);
    ck_assert_int_gt(longest[1].time, longest->time + longest->span + 200 * MILLISECOND);
}

TEST(a_blocked_log_stops_nothing_and_its_losses_are_counted)
{
    struct child target;
    const char *name = start_server(&target, "1 0");
    ck_assert_int_eq(mkfifo("log", 0600), 0);
    SCOPED(fd_close) int log = open("log", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    char text[4096] = "";
    while (write(log, text, sizeof text) > 0)
        continue;
    struct child daemon = child_start("stacktap daemon --dir store --window 100ms %s 2>log", name);
    while (access(test_format("store/%s", name), F_OK) != 0)
        usleep(5000);
    daemon_await_windows(name, 2);
    while (read(log, text, sizeof text) > 0)
        continue;
    daemon_end(&daemon, SIGTERM);
    ck_assert_int_gt(read(log, text, sizeof text - 1), 0);
    assert_contains(text, " lines dropped while the log was blocked");
}

TEST(a_second_daemon_is_refused)
{
    const char *name = test_format("none%d", getpid());
    struct child daemon = daemon_start(name);
    struct result second = run("stacktap daemon --dir store %s", name);
    ck_assert_int_eq(second.status, 1);
    assert_contains(second.err, test_format("process %d", daemon.pid));
    daemon_end(&daemon, SIGTERM);
}

/* As a user with no rights but `capabilities`, such as "+sys_ptrace". */
static struct child start_unprivileged(const char *capabilities, const char *arguments)
{
    const char *drop = test_format("setpriv --reuid 65534 --regid 65534 --clear-groups "
                                   "--no-new-privs --inh-caps %1$s --ambient-caps %1$s",
                                   capabilities);
    if (geteuid() != 0 || run("%s true", drop).status != 0)
        test_skip("it takes root, with these capabilities, to hand them to another user");
    struct child daemon = child_start("%s %s daemon --dir store --window 100ms %s", drop,
                                      life_events_program(WAY_DEFAULT, "stacktap"), arguments);
    daemon_await_log(&daemon, "started: ");
    return daemon;
}

TEST(a_process_that_cannot_be_sampled_is_logged_once)
{
    struct child target;
    const char *name = start_server(&target, "1 0"), *own = test_format("own%d", getpid());
    struct child daemon = start_unprivileged("+sys_ptrace", test_format("%s %s", name, own));
    daemon_await_log(&daemon, "add CAP_DAC_READ_SEARCH");
    /* That this one is found shows that there has been another scan. */
    run_ok("install '%s' %s", test_built("targets/server"), own);
    target_start(test_format("setpriv --reuid 65534 --regid 65534 --clear-groups ./%s 1 0", own));
    daemon_await_windows(own, 1);
    ck_assert_int_eq(count_occurrences(daemon_end(&daemon, SIGTERM), name), 1);
}

TEST(the_capabilities_of_the_unit_suffice_for_another_users_process)
{
    struct child target;
    const char *name = start_server(&target, "3 1");
    const char *granted = run_ok("sed -n 's/^AmbientCapabilities=//p' '%s' | tr 'A-Z ' 'a-z,' | "
                                 "sed 's/cap_/+/g' | tr -d '\\n'",
                                 test_source("packaging/systemd/stacktap.service"))
                              .out;
    struct child daemon = start_unprivileged(granted, test_format("-r 100 --budget 50 %s", name));
    daemon_await_windows(name, 3);
    assert_lacks(daemon_end(&daemon, SIGTERM), "warning");
    const char *folded = run_ok("stacktap convert store -o -").out;
    ck_assert_int_gt(stacks_count(folded, "answer_requests;dispatch"), 0);
    ck_assert_int_gt(stacks_count(folded, "await_job"), 0);
}
