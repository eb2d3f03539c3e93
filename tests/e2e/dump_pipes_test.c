/* When a cycle through a pipe is a deadlock, though some process may not be inspected. Each test
 * has a PID namespace of its own, whose first process is root's. */
#include "base/array.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

/* Root cannot inspect a process that has a capability that it lacks itself. The session
 * rules out that the shell made the pipe. */
static const char *const users[] = {"setpriv --reuid 65534 --regid 65534 --clear-groups",
                                    "setsid -w setpriv --bounding-set -sys_ptrace"};

/* What a dump says once it shows a cycle. Strangers start both before and after the target. */
static const char *dump_in_namespace(const char *as, const char *scenario)
{
    require_root();
    require_tool("pgrep");
    if (run("unshare -pf --mount-proc true").status != 0)
        test_skip("cannot make a PID namespace");
    run_ok(
        "cp $(command -v stacktap) $(command -v blocked_on) . && chmod a+rx . stacktap blocked_on");
    test_write_file("inner.sh",
                    test_format("%s ./blocked_on %s >ready &\n"
                                "until [ -s ready ]; do :; done; target=$(pgrep -x waiter)\n"
                                "sleep 60 &\n"
                                "until %s ./stacktap dump $target >said 2>&1; "
                                "grep -q 'DEADLOCK\\|^Cycle\\|handler' said; do :; done\n"
                                "%s ./stacktap dump $target --json >>said\n",
                                as, scenario, as, as));
    struct result result =
        run("ASAN_OPTIONS=detect_leaks=0 timeout -s KILL 10 unshare -pf --kill-child --mount-proc "
            "sh -c 'sleep 60 & setsid -w sh inner.sh; exit'");
    ck_assert_msg(result.status == 0, "%s%s", result.err, test_read_file("said"));
    return test_read_file("said");
}

TEST_EACH(a_child_that_fills_a_pipe_while_its_parent_waits_is_a_deadlock, COUNT_OF(users))
{
    const char *said = dump_in_namespace(users[_i], "unread_child");
    assert_contains(said, "DEADLOCK among 2");
    assert_contains(said, "to write to a full pipe");
}

TEST_EACH(reading_ones_own_pipe_with_no_handler_is_a_deadlock, COUNT_OF(users))
{
    assert_contains(dump_in_namespace(users[_i], "lone_pipe"), "DEADLOCK of 1 thread");
}

TEST(reading_ones_own_pipe_with_a_handler_is_not)
{
    const char *said = dump_in_namespace(users[0], "handled_pipe");
    assert_contains(said, "its handler of SIGUSR1 may end this");
    assert_contains(said, "\"verdict\": \"waiting\"");
}

static const char *const doubted[] = {"secret_child", "secret_orphan", "secret_parent"};

TEST_EACH(an_unreadable_relative_casts_doubt_and_is_named, COUNT_OF(doubted))
{
    const char *said = dump_in_namespace(users[0], doubted[_i]);
    assert_contains(said, "\"verdict\": \"waiting\"");
    assert_contains(said, " \"secret\", which stacktap may not inspect, could have the pipe");
    assert_contains(said, " \\\"secret\\\", which stacktap may not inspect");
}

TEST(an_unreadable_zombie_casts_no_doubt)
{
    assert_contains(dump_in_namespace(users[0], "secret_zombie"), "DEADLOCK among 2");
}
