#include <fcntl.h>
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/saved.h"
#include "tests/harness/daemons.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

#define WINDOW (100 * MILLISECOND)

static double thread_time(const char *target, pid_t pid)
{
    double sum = 0;
    const struct profile *profile = daemon_profile(target, pid);
    array_each(sample, profile->samples)
        sum += sample->weight;
    return sum;
}

static struct child start_alias(const char *name, const char *arguments)
{
    return target_start(test_format("./%s %s", name, arguments));
}

TEST(a_store_of_format_1_is_continued)
{
    run_ok("base64 -d %s | tar xz && chown -R %d store",
           test_source("tests/fixtures/store-1.tar.gz.base64"), geteuid());
    const char *old_target = "stacktap report store --process 'my app' && cksum store/my*/*/*";
    char *before = run_ok("%s", old_target).out;
    const char *name = daemon_alias("server", "web");
    start_alias(name, "5 0");
    struct child daemon = daemon_start(test_format("--keep 36500d %s", name));
    daemon_await_windows(name, 1);
    daemon_end(&daemon, SIGTERM);
    ck_assert_str_eq(run_ok("%s", old_target).out, before);
    ck_assert(daemon_windows(name)->has_queued);
}

TEST(windows_follow_on_from_each_other_and_hold_all_the_time)
{
    const char *name = daemon_alias("server", "web");
    struct child target = start_alias(name, "5 0");
    struct child daemon = daemon_start(test_format("--stats stats.json %s", name));
    daemon_await_windows(name, 5);
    daemon_end(&daemon, SIGTERM);

    struct store_entry *windows = daemon_windows(name);
    size_t aligned = 0;
    int64_t span = 0;
    array_each(window, windows) {
        aligned += window->time % WINDOW == 0;
        span += window->span;
        if (window > windows && recording_stat("lost_seconds") == 0)
            ck_assert_int_eq(window->time, window[-1].time + window[-1].span);
    }
    ck_assert_uint_ge(aligned, 2);
    double sampled = (recording_stat("duration_seconds") - recording_stat("lost_seconds")) * SECOND;
    ck_assert_double_eq_tol(thread_time(name, target.pid), 5 * sampled, 5 * 20 * MILLISECOND);
    ck_assert_double_le(thread_time(name, 0), 5 * (double)(span + WINDOW));
    assert_contains(run_ok("stacktap convert store -o -").out, "await_job;");

    const char *path = test_format("store/%s", (char *)test_keep(entry_path(&windows[2])));
    struct error error;
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    OWNED(profile) *one = saved_read(fd, path, &(struct folded_options){0}, NULL, &error);
    array_each(sample, one->samples)
        ck_assert_uint_eq(sample->labels.block, 1);
}

TEST(a_name_is_awaited_and_followed_and_no_time_is_invented_while_it_is_down)
{
    const char *name = daemon_alias("server", "a-name-too-long-for-the-kernel");
    struct child daemon = daemon_start(name);
    daemon_await_log(&daemon, "no process has this name");
    struct child first = start_alias(name, "1 0");
    daemon_await_windows(name, 1);
    child_finish(&first);
    daemon_await_log(&daemon, "ended; waiting");

    int64_t restarted_at = clock_now();
    struct child second = start_alias(name, "1 0");
    daemon_await_log(&daemon, test_format("sampling process %d", second.pid));
    daemon_await_windows(name, 2);
    daemon_end(&daemon, SIGINT);
    ck_assert_double_gt(thread_time(name, first.pid), 0);
    ck_assert_double_gt(thread_time(name, second.pid), 0);
    ck_assert_double_lt(thread_time(name, second.pid), (double)(clock_now() - restarted_at));
}

TEST(a_process_that_execs_moves_to_the_target_of_its_new_name_or_is_let_go)
{
    const char *before = daemon_alias("sh", "old"), *after = daemon_alias("server", "new");
    struct child mover = child_start("./%s -c 'echo; read x; exec ./%s 1 0'", before, after);
    struct child leaver = child_start("./%s -c 'echo; read x; exec server 1 0'", before);
    child_read_line(&mover);
    child_read_line(&leaver);
    struct child daemon = daemon_start(test_format("%s %s", before, after));
    daemon_await_windows(before, 1);
    struct child joiner = child_start("sh -c 'exec ./%s 1 0'", after);
    target_nudge(&mover);
    target_nudge(&leaver);
    daemon_await_sampling(&daemon, leaver.pid, false);
    daemon_await_sampling(&daemon, joiner.pid, true);
    daemon_await_log(&daemon, test_format("%s: ended", before));
    daemon_await_windows(after, 2);
    daemon_end(&daemon, SIGHUP);
    ck_assert(thread_time(before, mover.pid) > 0 && thread_time(after, mover.pid) > 0);
    ck_assert(thread_time(before, leaver.pid) > 0 && thread_time(after, leaver.pid) == 0);
    ck_assert(thread_time(before, joiner.pid) == 0 && thread_time(after, joiner.pid) > 0);
}

TEST(descendants_count_for_their_own_ancestor)
{
    const char *names[] = {daemon_alias("sh", "left"), daemon_alias("sh", "right")};
    pid_t children[2];
    for (size_t i = 0; i < 2; i++) {
        struct child parent =
            child_start("./%s -c 'sh -c \"echo \\$\\$; exec server 1 0\"; :'", names[i]);
        children[i] = (pid_t)strtol(child_read_line(&parent), NULL, 10);
        child_read_line(&parent);
    }
    struct child daemon = daemon_start(test_format("--children %s %s", names[0], names[1]));
    daemon_await_windows(names[1], 2);
    daemon_end(&daemon, SIGTERM);
    for (size_t i = 0; i < 2; i++) {
        ck_assert_double_gt(thread_time(names[i], children[i]), 0);
        ck_assert_double_eq(thread_time(names[i], children[1 - i]), 0);
    }
}

TEST(a_child_for_each_request_is_sampled_but_not_logged)
{
    const char *name = daemon_alias("server", "forks");
    start_alias(name, "1 0 fork");
    struct child daemon = daemon_start(test_format("--children --stats stats.json %s", name));
    daemon_await_windows(name, 5);
    const char *log = daemon_end(&daemon, SIGTERM);
    ck_assert_double_ge(recording_stat("processes"), 5);
    ck_assert_msg(count_occurrences(log, name) == 1, "%s", log);
}

TEST(a_pid_is_filed_under_its_name_and_its_end_is_the_daemons)
{
    const char *name = daemon_alias("server", "once");
    struct child target = start_alias(name, "1 0"), namesake = start_alias(name, "1 0");
    struct child daemon = daemon_start(test_format("%d", target.pid));
    daemon_await_windows(name, 1);
    child_finish(&target);
    struct result result = child_finish(&daemon);
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "every target has exited");
    ck_assert_double_eq(thread_time(name, namesake.pid), 0);
}

TEST(signals_close_the_open_window)
{
    const char *name = daemon_alias("server", "long");
    struct child target = start_alias(name, "2 1");
    struct child daemon = daemon_start(test_format("--window 1h %s", name));
    for (int closed = 0; closed < 2; closed++) {
        /* A window with no sample yet leaves no file. */
        do
            ck_assert(kill(daemon.pid, SIGUSR1) == 0 && usleep(20000) == 0);
        while (run("test $(find store -name '*.pb.gz' | wc -l) -gt %d", closed).status != 0);
    }
    for (int answers = 0; answers < 20; answers++) {
        target_nudge(&target);
        child_read_line(&target);
    }
    int64_t ended_at = clock_read(CLOCK_REALTIME);
    daemon_end(&daemon, SIGTERM);
    struct store_entry *windows = daemon_windows(name);
    ck_assert_int_ge(arrlast(windows).time + arrlast(windows).span, ended_at - MILLISECOND);
}

TEST_EACH(no_window_claims_the_time_that_the_daemon_was_stopped, 2)
{
    const char *name = daemon_alias("server", "nap");
    start_alias(name, "1 0");
    struct child daemon = daemon_start(name);
    daemon_await_windows(name, 2);
    kill(daemon.pid, _i ? SIGTSTP : SIGSTOP);
    life_events_await_state(daemon.pid, 'T');
    usleep(500000); /* the gap itself */
    kill(daemon.pid, SIGCONT);
    daemon_await_windows(name, 3);
    const char *log = daemon_end(&daemon, SIGTERM);
    if (!_i)
        assert_contains(log, "nothing was sampled for");

    struct store_entry *windows = daemon_windows(name);
    int64_t span = 0, whole = arrlast(windows).time + arrlast(windows).span - windows->time;
    array_each(window, windows)
        span += window->span;
    ck_assert_int_le(span, whole - 400 * MILLISECOND);
    ck_assert_double_le(thread_time(name, 0), (double)(whole - 400 * MILLISECOND));
}

TEST(the_daemon_never_samples_itself_or_its_workers)
{
    const char *name = daemon_alias("stacktap", "self"), *other = daemon_alias("server", "web");
    start_alias(other, "1 0");
    struct child daemon =
        child_start("./%s daemon --dir store --window 100ms %s %s", name, name, other);
    daemon_await_log(&daemon, "started: ");
    daemon_await_windows(other, 3);
    daemon_end(&daemon, SIGTERM);
    ck_assert_ptr_null(daemon_windows(name));
}

static const struct {
    const char *arguments, *complaint;
    int status;
} mistakes[] = {
    {"web", "give --dir", 2},
    {"--dir store", "nothing to sample", 2},
    {"--dir store ''", "is empty", 2},
    {"--dir store /usr/sbin/nginx", "is a path", 2},
    {"--dir store --window 1ms web", "from 50ms to 1h", 2},
    {"--dir store -r 0.01 web", "less than one sample", 2},
    {"--dir store --keep 1s web", "shorter than --window", 2},
    {"--dir store --group no-such-group web", "there is no group", 2},
    {"--dir store 99999999", "no such process", 1},
    {"--dir store --stats missing/stats.json web", "missing", 1},
};

TEST_EACH(a_mistake_is_named_and_makes_no_store, COUNT_OF(mistakes))
{
    struct result result = run("stacktap daemon %s", mistakes[_i].arguments);
    ck_assert_int_eq(result.status, mistakes[_i].status);
    assert_contains(result.err, mistakes[_i].complaint);
    ck_assert_int_ne(access("store", F_OK), 0);
}

TEST(the_systemd_units_are_valid)
{
    require_tool("systemd-analyze");
    run_ok("cp '%s'/*.service . && sed -i 's|/usr/local/bin/stacktap|%s|' *.service",
           test_source("packaging/systemd"), test_built("stacktap"));
    /* It only warns of a mistyped setting, and it may have things to say of the host's units. */
    assert_lacks(run_ok("systemd-analyze verify ./*.service 2>&1").out, "stacktap");
}

TEST(another_users_process_of_the_same_name_is_left_out)
{
    require_root();
    const char *name = daemon_alias("server", "ours");
    run_ok("cp --remove-destination %s %s", test_built("targets/server"), name);
    pid_t ours = start_alias(name, "2 0").pid;
    pid_t theirs = target_start(test_format("setpriv --reuid=54321 ./%s 2 0", name)).pid;
    struct child daemon = daemon_start(test_format("--user root --user 12345 %s", name));
    daemon_await_windows(name, 2);
    daemon_end(&daemon, SIGTERM);
    ck_assert_double_gt(thread_time(name, ours), 0);
    ck_assert_double_eq(thread_time(name, theirs), 0);
    assert_contains(run("stacktap daemon --dir store --user no-such-user x").err, "getent passwd");
}

TEST(a_stall_limit_shorter_than_the_time_between_checks_gets_a_warning)
{
    pid_t pid = target_start("server 1 0").pid;
    struct child daemon = daemon_start(test_format("--stall 999ms %d", pid));
    assert_contains(daemon_end(&daemon, SIGTERM), "the shortest that works is 1s");
    daemon = daemon_start(test_format("--stall 1s %d", pid));
    ck_assert_ptr_null(strstr(daemon_end(&daemon, SIGTERM), "--stall"));
}
