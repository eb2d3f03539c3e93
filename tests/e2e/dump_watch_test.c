#include "tests/harness/dumping.h"

static double share(json_t *dump, const char *name, const char *path)
{
    return json_number_value(dumped_at(dumped_thread(dump, name), path));
}

static bool never_moved(json_t *dump, const char *name)
{
    return json_is_true(dumped_at(dumped_thread(dump, name), "watch.never_moved"));
}

LONELY_TEST(watching_tells_frozen_busy_and_starved_threads_apart)
{
    struct child target = target_start("thread_activity");
    dump_when_waiting(target.pid, "", "frozen", "signal");
    json_t *dump = dump_of(target.pid, "--watch 1s");
    ck_assert(never_moved(dump, "frozen"));
    ck_assert_double_ge(share(dump, "frozen", "wait.waited_seconds"), 1);
    ck_assert_double_lt(share(dump, "napping", "wait.waited_seconds"), 0.5);
    ck_assert_double_lt(dumped_real(dump, "ended_threads.cpu_share"), 0.01);
    ck_assert(!never_moved(dump, "napping") && !never_moved(dump, "busy"));
    ck_assert_str_eq(dumped_text(dumped_thread(dump, "busy"), "watch.busy_under"), "balance_books");
    ck_assert_double_gt(share(dump, "busy", "watch.cpu_share"),
                        5 * share(dump, "starved", "watch.cpu_share"));
    ck_assert_double_gt(share(dump, "starved", "watch.queued_share"), 0.8);
    ck_assert_double_lt(share(dump, "napping", "watch.cpu_share"), 0.05);
    ck_assert_str_eq(dumped_text(dump, "verdict"), "running");
}

LONELY_TEST(watching_counts_threads_that_came_and_went)
{
    json_t *dump = dump_of(target_start("request_pool brief").pid, "--watch 1s");
    ck_assert_int_ge(dumped_number(dump, "ended_threads.count"), 3);
    ck_assert_double_gt(dumped_real(dump, "ended_threads.cpu_share"), 0.02);
    ck_assert_double_lt(dumped_real(dump, "ended_threads.cpu_share"), 1.2);
    ck_assert_str_eq(dumped_text(dump, "ended_threads.busy_under"), "request");
}

TEST(dump_explains_wrong_usage_and_missing_processes)
{
    ck_assert_int_eq(run("stacktap dump").status, 2);
    ck_assert_int_eq(run("stacktap dump 99999999 --watch soon").status, 2);
    struct result result = run("stacktap dump 99999999");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "no such process");
}
