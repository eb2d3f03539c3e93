/* Recordings of a JVM that was started with no special flags. */
#include "base/array.h"
#include "tests/harness/javas.h"
#include "tests/harness/reporting.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

/* All that Load.java can be doing. The JVM loads classes from anywhere. */
#define IN(name, callees) "(;shop.Load" name callees ")"
#define RED                                                                       \
    IN("\\$Red.applyAsLong", "(" IN("\\$Red.r1", IN("\\$Red.r2", "") "?") "|" IN( \
                                 "\\$Red.copy", "(;java.lang.System.arraycopy)?") ")?")
#define SHAPE IN("\\$(Square|Circle|Line).area", "")
#define B1                                            \
    IN("\\$Blue.b1", "(" IN("\\$Blue.b2", "") "+" IN( \
                         "\\$Blue.b3", "(;java.lang.System.nanoTime)?") "?|" SHAPE ")?")
#define BLUE \
    IN("\\$Blue.applyAsLong", "(" B1 "|" IN("\\$Blue.guard", IN("\\$Blue.fail", "") "?") ")?")
#define POSSIBLE                                                                                   \
    "^java.lang.Thread.run;(java.lang.Thread.runWith;)?[^;]*Lambda[^;]*;shop.Scenes.lambda[^;]*;[" \
    "^;]*Lambda[^;]*" IN(                                                                          \
        ".run",                                                                                    \
        "(;java.lang.System.nanoTime|" IN(".reload", "(;.*)?") "|" IN(                             \
            ".batch",                                                                              \
            "(" RED "|" BLUE                                                                       \
            ")?") ")?") "?(;java.lang.ClassLoader.*|;shop.Load[^;]*init>.*)?(;\\[[^u][^;]*\\])?$"

#define MARKED "^\\[truncated\\]|\\[unread calls\\]"

LONELY_TEST_EACH(stacks_under_load_are_whole_and_possible, 2)
{
    if (_i)
        require_perf();
    const char *folded =
        recording_of(java_start("", "load").pid,
                     test_format("-d %ld -r 999 --budget 100 --thread busy --frames language %s",
                                 quick_or_soak(2, 60), _i ? "--stop never --mode cpu" : ""));
    long all = stacks_count(folded, "."), possible = stacks_count(folded, POSSIBLE);
    long marked = stacks_count(folded, MARKED), native = stacks_count(folded, "^_*clone3?;");
    /* One stack may lack a caller, which docs/performance.md gives as a known limit. */
    const char *wrong =
        run("sed 's/ [0-9]*$//' out.folded | grep -vE '" POSSIBLE "|" MARKED "|^_*clone3?;'").out;
    ck_assert_msg(strchr(wrong, '\n') == strrchr(wrong, '\n') &&
                      100 * (possible + marked + native) >= 99 * all,
                  "%.3000s", wrong);
    /* In a short run, one late sample can stand for a few percent. And a stream's samples wait in
     * its ring, while this program frees code several times a second. */
    long least_percent = _i ? 90 : quick_or_soak(95, 99);
    ck_assert_msg(100 * possible >= all * least_percent, "%ld of %ld", possible, all);
    ck_assert_int_gt(stacks_count(folded, "Red.r2$"), 0);
    ck_assert_int_gt(stacks_count(folded, "Blue.b2$"), 0);
}

LONELY_TEST_EACH(a_contended_lock_is_blamed_on_its_holder, 2)
{
    reporting_record(java_start("", _i ? "busy-lock" : "busy-monitor").pid, "-d 1.5");
    const char *finding = reporting_finding(reporting_json(""), "lock");
    assert_contains(finding,
                    _i ? "a ReentrantLock is held" : "the monitor of a shop.Scenes$Ledger is held");
    assert_contains(finding, "shop.Scenes.writeAudit");
}

LONELY_TEST(pauses_for_the_collector_are_a_finding)
{
    reporting_record(java_start("-XX:+UseSerialGC", "collect").pid, "-d 1.5");
    assert_contains(reporting_finding(reporting_json(""), "gc"), "the JVM is paused for at least");
}

TEST(an_idle_jvm_has_no_finding_and_keeps_its_frames_in_a_file)
{
    const char *summary = reporting_record(java_start("", "idle").pid, "-d 1");
    assert_lacks(summary, "[jit]");
    reporting_assert_healthy(reporting_json(""));
    const char *mixed = run_ok("stacktap convert slow.pb.gz --threads -o -").out;
    ck_assert_int_gt(
        stacks_count(mixed, "^pool-1-thread-12;.*ThreadPoolExecutor.getTask;.*Unsafe_Park"), 0);
    ck_assert_int_eq(stacks_count(mixed, "^pool.*(JavaCalls::|\\[jit\\])"), 0);
    const char *native = run_ok("stacktap convert slow.pb.gz --frames native -o -").out;
    assert_contains(native, "JavaCalls::call_helper;[jit]");
    assert_lacks(native, "java.lang");
    assert_contains(run_ok("stacktap convert slow.pb.gz --format svg -o -").out, "class=\"java");
}

TEST(a_virtual_threads_frames_stand_on_its_carrier)
{
    if (java_release() < 21)
        test_skip("this JDK has no virtual threads");
    const char *folded =
        recording_of(java_start("", "virtual").pid, "--mode runnable --frames language");
    long spinning = stacks_count(folded, "shop.Load.spin$");
    ck_assert_int_gt(spinning, 0);
    ck_assert_msg(stacks_count(folded,
                               "ForkJoinWorkerThread.run;.*Continuation.run;.*"
                               "(\\[unread calls\\]|VirtualThread.run);.*shop.Load.spin$") >=
                      spinning * 9 / 10,
                  "%.3000s", folded);
}

TEST(locks_that_share_an_address_in_turn_keep_their_own_holders)
{
    reporting_record(java_start("-XX:+UseSerialGC", "reuse").pid, "-d 2");
    static const char blame[] = "stacktap convert slow.pb.gz --mode blame --thread %s-waiter -o -";
    const char *first = run_ok(blame, "first").out, *second = run_ok(blame, "second").out;
    assert_contains(first, "shop.Scenes.outer");
    assert_lacks(first, "shop.Scenes.descend");
    assert_contains(second, "shop.Scenes.descend");
    assert_lacks(second, "shop.Scenes.outer");
}

TEST_EACH(a_jvm_is_read_from_its_start, 3)
{
    run_ok("stacktap record -r 999 -o out.folded -- %s", java_command("", "brief"));
    ck_assert_int_gt(
        stacks_count(test_read_file("out.folded"), "shop.Scenes.main;shop.Scenes.descend;"), 0);
}

/* In the last, the cycle closes while one of its threads sleeps on. */
static const char *const deadlocks[] = {"monitors", "locks", "notified-later"};

TEST_EACH(the_daemon_saves_a_java_deadlock, COUNT_OF(deadlocks))
{
    run_ok("stacktap daemon -p %d --dir store & for i in $(seq 200); do "
           "ls store/*/*/*.txt && break; sleep 0.1; done; kill $! && wait",
           java_start("", deadlocks[_i]).pid);
    const char *text = run_ok("cat store/*/*/*.txt").out;
    assert_contains(text, "DEADLOCK among 2 threads");
    assert_contains(text, "(Scenes.java:");
}
