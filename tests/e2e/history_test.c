/* The reading commands on a daemon's directory. */
#include <stdlib.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/child.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

#define SPAN (10 * SECOND)
#define AT(clock) "2026-03-01T" clock

/* From 03:00, two minutes of `web`, which restarts and slows down at 03:01, and one of `db`. */
static void make_store(void)
{
    setenv("TZ", "UTC", 1);
    OWNED(writer) *writer = store_create("store");
    for (int i = 0; i < 12; i++) {
        int64_t time = store_time("2026-03-01 03:00:00") + i * SPAN;
        store_add_window(writer, "web", i < 6 ? 100 : 101, time, SPAN,
                         test_format("main;parse %d\nmain;wait 50", (i < 6 ? 10 : 100) + i % 2));
        if (i < 6)
            store_add_window(writer, "db", 200, time, SPAN, "main;query 5");
    }
}

static char *folded(const char *arguments)
{
    return run_ok("stacktap convert -o - %s", arguments).out;
}

TEST(options_choose_whole_windows_targets_and_processes)
{
    make_store();
    ck_assert_str_eq(folded("store"), "main;parse 666\nmain;query 30\nmain;wait 600\n");
    ck_assert_str_eq(folded("store --process db"), "main;query 30\n");
    ck_assert_str_eq(folded("store --process 101 --mode cpu"), "main;parse 603\n");
    ck_assert_str_eq(folded("store --since " AT("03:00:59") " --until " AT("03:01:10")),
                     "main;parse 111\nmain;query 5\nmain;wait 100\n");
}

TEST(time_ago_counts_from_now_and_a_name_may_be_a_number)
{
    OWNED(writer) *writer = store_create("store");
    int64_t now = clock_read(CLOCK_REALTIME);
    store_add_window(writer, "2048", 1, now - 3600 * SECOND, SPAN, "old 1");
    store_add_window(writer, "2048", 1, now - SPAN, SPAN, "new 1");
    ck_assert_str_eq(folded("store --since 10m"), "new 1\n");
    ck_assert_str_eq(folded("store --until 10m --process 2048"), "old 1\n");
}

TEST(directory_merges_with_files_and_a_pid_chooses_in_both)
{
    make_store();
    run_ok("stacktap convert store -o all.pb.gz");
    ck_assert_str_eq(folded("all.pb.gz --process 200"), "main;query 30\n");
    ck_assert_str_eq(folded("all.pb.gz store --process 200"), "main;query 60\n");
    assert_lacks(run_ok("stacktap flamegraph all.pb.gz store").out, " windows</text>");
}

TEST(picture_and_messages_say_what_was_read)
{
    make_store();
    struct result all = run_ok("stacktap flamegraph store --subtitle Sunday");
    assert_contains(all.out, "<title>db, web</title>");
    assert_contains(all.out, ">Sunday<");
    assert_contains(all.out, ">2026-03-01 03:00:00 to 03:02:00 UTC · 18 windows · 2");
    assert_lacks(all.out, "03:00:00 UTC");
    assert_contains(all.out, "waiting 46.3%<"); /* of no known kind */
    assert_contains(all.err, "--process NAME picks one:\n  6 windows of db, 2026-03-01 03:00:00 to "
                             "03:01:00 UTC\n  12 windows of web");
    struct result one = run_ok("TZ=CET-1 stacktap convert store --process 101 -o a.svg");
    ck_assert_str_eq(one.err,
                     "stacktap: read 6 windows of web, 2026-03-01 04:01:00 to 04:02:00 +0100\n");
    assert_contains(test_read_file("a.svg"),
                    "04:01:00 to 04:02:00 +0100 · 6 windows of process 101");
}

TEST(errors_come_from_several_windows_and_not_from_several_targets)
{
    make_store();
    assert_lacks(run_ok("stacktap report store --json").out, "_error\": null");
    assert_lacks(run_ok("stacktap convert store -o a.pb.gz && stacktap report a.pb.gz --json").out,
                 "_error\": null");
    char *json = run_ok("stacktap report store --json --until " AT("03:00:20")).out;
    assert_contains(json, "\"total_error\": null");
}

TEST(damaged_windows_are_skipped_with_a_few_warnings)
{
    make_store();
    run_ok("truncate -s 40 store/web/*/*");
    struct result result = run_ok("stacktap convert store -o - 2>errors; grep -c warning errors");
    ck_assert_str_eq(result.out, "main;query 30\n6\n");
    assert_contains(test_read_file("errors"), "skipped 12 windows in all");
    result = run("stacktap report store --process web");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "no readable windows of web");
}

TEST(what_has_only_the_name_of_a_window_gets_a_warning)
{
    make_store();
    run_ok("set -- store/db/*/*; rm $1 $2; mkfifo $1; mkdir $2; mv $3 moved; ln -s $PWD/moved $3");
    struct result result = run_ok("stacktap convert store --process db -o -");
    ck_assert_str_eq(result.out, "main;query 15\n");
    ck_assert_str_eq(run_ok("stacktap report store 2>&1 | grep -c 'not a regular file'").out,
                     "3\n");
}

TEST(diff_marks_a_change_between_ranges_and_none_within_one)
{
    make_store();
    char *table = run_ok("stacktap diff store --process web --before .." AT("03:01") " --after " AT(
                             "03:01") ".. -o a.svg")
                      .out;
    assert_contains(table, "Before: store (2026-03-01 03:00:00 to 03:01:00 UTC), 363 samples");
    assert_contains(table, "2 functions changed beyond noise");
    assert_contains(test_read_file("a.svg"), "to store (2026-03-01 03:01:00 to 03:02:00 UTC)");
    assert_contains(run_ok("cp -r store copy; stacktap diff store copy --process 100").out,
                    "Nothing changed");
    assert_contains(
        run_ok("stacktap diff store --before .." AT("03:00:10") " --after " AT("03:01") "..").out,
        "too few blocks");
}

TEST(diff_gives_a_window_on_the_boundary_to_one_side)
{
    static const char *const splits[][2] = {
        {"03:01:04", "03:01:00"}, {"03:01:05", "03:01:10"}, {"03:01:06", "03:01:10"}};
    make_store();
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        char *table = run_ok("stacktap diff store --before .." AT("%s") " --after " AT("%s") "..",
                             splits[i][0], splits[i][0])
                          .out;
        assert_contains(table, test_format("03:00:00 to %s UTC", splits[i][1]));
        assert_contains(table, test_format("%s to 03:02:00 UTC", splits[i][1]));
    }
}

TEST(diff_sets_a_file_against_part_of_a_store)
{
    make_store();
    run_ok("stacktap convert store --process 100 -o good.pb.gz");
    char *table = run_ok("stacktap diff good.pb.gz store --process web --since " AT("03:01")).out;
    assert_contains(table, "Before: good.pb.gz, 363 samples");
    assert_contains(table, "2 functions changed beyond noise");
}

TEST(what_cannot_be_served_fails_and_says_why)
{
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } refusals[] = {
        {"report store --since 2026-03-02", 1,
         "no windows since 2026-03-02 00:00:00 UTC. It has:\n  6 windows of db, 2026-03-01 "
         "03:00:00 to 03:01:00 UTC\n  12 windows of web"},
        {"report store --process mail", 1, "no windows of mail. It has:"},
        {"report store --process 7", 1, "no samples of process 7. It has:"},
        {"report empty", 1, "no windows yet"},
        {"report plain", 1, "no store"},
        {"report store all.pb.gz --since 2026-03-01", 1, "all.pb.gz is a single profile"},
        {"report all.pb.gz --process web", 1, "give a PID: it has 200, 100, 101"},
        {"report all.pb.gz --process 7", 1, "no samples of process 7; it has 200, 100, 101"},
        {"report text --process 7", 1, "folded text has none"},
        {"flamegraph store --flamechart", 1, "--flamechart needs"},
        {"report store --since soon", 2, "--since: 'soon' is not a moment"},
        {"report store --since 1h --until 2h", 2, "must start before it ends"},
        {"diff store --before 2h..1h", 2, "with --before and --after"},
        {"diff store --before 2h --after 1h..", 2, "takes FROM..TO"},
        {"diff store --before 1h..2h --after 1h..", 2, "must start before it ends"},
        {"diff store ./store --before 2h.. --after 1h..", 2, "overlap"},
        {"diff store --before ..1h --after 1h.. --since 2h", 2, "take the place of"},
        {"diff all.pb.gz store --before 2h..1h", 1, "all.pb.gz is a single profile"},
    };
    make_store();
    writer_destroy(store_create("empty"));
    run_ok("mkdir plain; echo 'main 1' >text; stacktap convert store -o all.pb.gz");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct result result = run("stacktap %s", refusals[i].arguments);
        assert_contains(result.err, refusals[i].message);
        ck_assert_int_eq(result.status, refusals[i].status);
        ck_assert_str_eq(result.out, "");
    }
}
