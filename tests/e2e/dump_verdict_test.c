/* Which waits `stacktap dump` calls certain, on tests/targets/false_alarms.c. */
#include <signal.h>

#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"

/* Gives the process that waits, once all its threads do. */
static pid_t start(const char *scenario)
{
    pid_t pid = target_start(test_format("false_alarms %s", scenario)).pid;
    pid = (pid_t)strtol(run_ok("cat /proc/%d/task/%d/children", pid, pid).out, NULL, 10) ?: pid;
    run_ok("while grep -q running /proc/%d/task/*/syscall; do :; done", pid);
    return pid;
}

static const struct {
    const char *scenario, *verdict, *said;
} cases[] = {
    {"self-pipe", "waiting", "its handler of SIGTERM may end this"},
    {"flock-alarm", "waiting", "its handler of SIGALRM may end this"},
    {"flock-timer", "waiting", "its handler of SIGUSR1 may end this"},
    {"flock", "deadlock", "DEADLOCK of 1 thread with itself"},
    {"fork", "waiting", "if it was taken before a fork"},
    {"fork-and-join", "abandoned", "ABANDONED lock"},
    {"abandon-after-fork", "abandoned", "ABANDONED lock"},
    {"stray-unlock", "deadlock", "DEADLOCK of 1 thread with itself"},
    {"upgrade", "deadlock", "no thread is left to unlock"},
    {"upgrade-and-consumer", "waiting", "Only a signal can wake"},
    {"upgrade-and-sleeper", "waiting", "no deadlock found"},
};

TEST_EACH(only_a_wait_that_nothing_can_end_fails_the_check, COUNT_OF(cases))
{
    pid_t pid = start(cases[_i].scenario);
    struct result result = run("stacktap dump %d --check", pid);
    assert_contains(result.out, cases[_i].said);
    ck_assert_int_eq(result.status, strcmp(cases[_i].verdict, "waiting") == 0 ? 0 : 3);
    ck_assert_str_eq(dumped_text(dump_of(pid, ""), "verdict"), cases[_i].verdict);
}

TEST(a_counter_in_a_stripped_static_program_is_no_lock)
{
    run_ok("cc -O1 -static -s -pthread -D_GNU_SOURCE -o app %s",
           test_source("tests/targets/false_alarms.c"));
    for (int value = 0; value <= 26; value += 26) {
        pid_t pid = target_start(test_format("./app counter-%d", value)).pid;
        json_t *dump = dump_when_waiting(pid, "", "app", "futex");
        ck_assert_str_eq(dumped_text(dump, "verdict"), "waiting");
    }
}

TEST(a_handler_that_only_cleans_up_hides_no_deadlock)
{
    pid_t pid = target_start("bash -c 'trap true EXIT; exec 8>lock 9>lock; flock 8; echo ready; "
                             "flock 9; true'")
                    .pid;
    ck_assert_str_eq(dumped_text(dump_when_waiting(pid, "", "flock", "file_lock"), "verdict"),
                     "deadlock");
}

TEST(waiters_that_time_out_do_not_hide_a_holder_that_never_unlocks)
{
    pid_t pid = target_start("false_alarms hog").pid;
    for (int i = 0; i < 5; i++) {
        json_t *waiter = dumped_thread(dump_of(pid, ""), "waiter");
        ck_assert_int_eq(dumped_number(waiter, "wait.holders.0.tid"), pid);
    }
    assert_lacks(run_ok("stacktap dump %d", pid).out, "changing hands");
}

TEST(a_plain_join_has_no_root_cause)
{
    json_t *dump = dump_of(start("join"), "");
    ck_assert_str_eq(dumped_text(dump, "processes.0.threads.0.wait.kind"), "join");
    ck_assert_uint_eq(dumped_count(dump, "causes"), 0);
}

LONELY_TEST_EACH(the_root_cause_of_a_busy_lock_is_the_thread_that_holds_it, 2)
{
    enum { DUMPS = 10 };
    const char *how = _i ? "spin" : "sleep";
    pid_t pid = target_start(test_format("false_alarms %s-under-lock", how)).pid;
    int found = 0;
    for (int i = 0; i < DUMPS; i++) {
        const char *text = run_ok("stacktap dump %d", pid).out;
        assert_lacks(text, "itself");
        const char *stacks = strstr(text, "\nProcess ");
        const char *holder = strstr(text, test_format("in %s_under_lock", how));
        found += holder && holder < stacks;
    }
    ck_assert_int_ge(found, DUMPS - 2);
}

TEST(a_frozen_cgroup_is_named)
{
    require_root();
    const char *mount = run_ok("awk '$3 == \"cgroup2\" { printf $2; exit }' /proc/mounts").out;
    pid_t pid = target_start("false_alarms spin-under-lock").pid;
    const char *group = test_format("%s/stacktap-test-%d", mount, pid);
    if (!*mount || run("mkdir -p %s/inner", group).status != 0)
        test_skip("no cgroup can be made here");
    struct result result = run("cd %s && echo %d > inner/cgroup.procs && echo 1 > cgroup.freeze && "
                               "until grep -q 'frozen 1' cgroup.events; do :; done && "
                               "stacktap dump %d",
                               group, pid, pid);
    kill(pid, SIGKILL);
    run_ok("until rmdir %s/inner %s; do sleep 0.01; done", group, group);
    assert_contains(result.out, test_format("FROZEN by the cgroup %s:", group));
    assert_contains(result.out, "in take_turns");
}
