/* With more processes than descriptors, all are sampled and the results are saved. */
#include <signal.h>
#include <unistd.h>

#include "tests/harness/daemons.h"
#include "tests/harness/require.h"

enum { PROCESSES = 150 };

/* They end with the test. Gives the name that they share. */
static const char *start_sleepers(int count)
{
    const char *name = test_format("nap%d", getpid());
    run_ok("cp /bin/sleep %s", name);
    child_start("sh -c 'for i in $(seq %d); do ./%s 100 & done; wait'", count, name);
    run_ok("until [ $(cat /proc/[0-9]*/comm 2>/dev/null | grep -cx %s) = %d ]; do sleep 0.01; done",
           name, count);
    return name;
}

static const int limits[] = {48, 256};

TEST_EACH(record_samples_more_processes_than_it_has_descriptors, 2)
{
    struct result result =
        run_ok("prlimit --nofile=%d stacktap record --all %s -d 0.1 -o out.folded", limits[_i],
               start_sleepers(PROCESSES));
    assert_contains(result.err, test_format("in %d processes", PROCESSES));
    assert_lacks(result.err, "warning");
    assert_contains(test_read_file("out.folded"), "nanosleep");
}

TEST_EACH(the_daemon_saves_more_processes_than_it_has_descriptors, 2)
{
    const char *name = start_sleepers(PROCESSES);
    struct child daemon = child_start(
        "prlimit --nofile=%d stacktap daemon --dir store --window 100ms %s", limits[_i], name);
    daemon_await_log(&daemon, test_format("and %d more", PROCESSES - 1));
    daemon_await_windows(name, 2);
    const char *log = daemon_end(&daemon, SIGTERM);
    assert_lacks(log, "descriptors");
    assert_lacks(log, "open files");
    assert_contains(run_ok("stacktap report store").out, "nanosleep");
}

TEST(the_daemon_saves_when_modules_would_take_every_descriptor)
{
    run_ok("echo 'int f(void) { return 1; }' | cc -shared -fPIC -x c - -o it.so && "
           "for i in $(seq 80); do cp it.so copy$i.so; done");
    const char *name = daemon_alias("life_events", "many");
    target_start(test_format("env LD_PRELOAD=\"$(echo ./copy*.so)\" ./%s steady", name));
    struct child daemon =
        child_start("prlimit --nofile=64 stacktap daemon --dir store --window 100ms %s", name);
    daemon_await_log(&daemon, "ulimit -n");
    daemon_await_windows(name, 2);
    assert_lacks(daemon_end(&daemon, SIGTERM), "open files");
}

/* The recorder is stopped while the PID changes hands, so it never sees the PID unused. */
TEST(a_process_without_descriptors_is_not_mistaken_for_the_next_with_its_pid)
{
    require_root();
    if (run("unshare -pf --mount-proc with_pid 500 true").status != 0)
        test_skip("PIDs cannot be chosen here");
    test_write_file("reuse.sh",
                    "cp /bin/sleep first; cp /bin/sleep second\n"
                    "with_pid 500 ./first 100\n"
                    "until grep -q first /proc/500/comm; do sleep 0.01; done\n"
                    "prlimit --nofile=48 stacktap record 500 -o out.folded 2>log & recorder=$!\n"
                    "until grep -q Sampling log; do sleep 0.01; done\n"
                    "sleep 0.02 # start times are in hundredths of a second\n"
                    "kill -STOP $recorder; kill -KILL 500\n"
                    "until with_pid 500 ./second 100; do sleep 0.01; done\n"
                    "kill -CONT $recorder; wait $recorder\n");
    run_ok("unshare -pf --kill-child --mount-proc sh reuse.sh");
    assert_contains(test_read_file("log"), "until the target exited");
    assert_lacks(test_read_file("out.folded"), "second");
}

TEST(processes_that_are_left_out_share_one_warning)
{
    require_root();
    const char *name = start_sleepers(5);
    pid_t other = child_start("setpriv --bounding-set -sys_ptrace sleep 100").pid;
    run_ok("until grep -q sleep /proc/%d/comm; do sleep 0.01; done", other);
    struct result result =
        run_ok("ASAN_OPTIONS=detect_leaks=0 setpriv --bounding-set -sys_ptrace stacktap record "
               "--all %s %d -d 50ms -o out.folded",
               name, other);
    ck_assert_int_eq(count_occurrences(result.err, "no permission"), 1);
    assert_contains(result.err, "5 processes are left out");
    assert_contains(result.err, "--cap-add SYS_PTRACE");
}
