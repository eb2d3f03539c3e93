/* The threads that io_uring adds to a process. */
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"

static pid_t start(const char *arguments)
{
    struct child target = child_start("ring_user %s", arguments);
    if (strcmp(child_read_line(&target), "ready") != 0)
        test_skip("io_uring is missing, forbidden or too old here");
    run_ok("until grep -q iou-wrk /proc/%d/task/*/comm; do sleep 0.01; done", target.pid);
    return target.pid;
}

TEST_EACH(each_has_one_whole_frame_and_is_never_stopped, 2)
{
    pid_t pid = start("");
    const char *folded = recording_of(pid, _i ? "--stop all" : "");
    assert_lacks(folded, "[truncated]");
    assert_share(folded, "^\\[io_uring poller\\][^;]*$", 1.0 / 3);
    assert_share(folded, "^\\[io_uring worker\\][^;]*$", 1.0 / 3);
    /* The poller never sleeps of its own accord, but would in a stop. */
    const char *sleeps =
        run_ok("grep -h ^voluntary $(grep -l iou-sqp /proc/%d/task/*/status) | cut -f2", pid).out;
    ck_assert_int_lt(strtol(sleeps, NULL, 10), 5);
}

TEST(a_dump_says_what_they_are_and_finds_a_deadlock_beside_them)
{
    pid_t pid = start("deadlock");
    dump_when_waiting(pid, "", "ring_user", "rwlock");
    const char *text = run("stacktap dump %d", pid).out;
    assert_contains(text, "DEADLOCK");
    assert_contains(text, "[io_uring worker]");
    assert_contains(text, "waits in the kernel, which runs it for the process's I/O");
    assert_lacks(text, "truncated");
}
