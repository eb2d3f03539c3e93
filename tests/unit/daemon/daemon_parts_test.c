
#include "base/array.h"
#include "daemon/process_scanner.h"
#include "daemon/rate_limit.h"
#include "daemon/schedule.h"
#include "tests/harness/daemons.h"

#define WINDOW (10 * SECOND)

/* The wall clock says 1003.5 s when the monotonic one says 50 s. */
static const struct moment start = {50 * SECOND, 953500 * MILLISECOND, 0};

static void assert_time(struct window_time time, int64_t start_ms, int64_t span_ms)
{
    ck_assert_int_eq(time.start, start_ms * MILLISECOND);
    ck_assert_int_eq(time.span, span_ms * MILLISECOND);
}

TEST(windows_end_on_multiples_of_the_wall_clock_though_closed_a_little_late)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_turn(&schedule, schedule.due + 3 * MILLISECOND, 0), 1003500, 6500);
    assert_time(schedule_turn(&schedule, schedule.due + 90 * MILLISECOND, 0), 1010000, 10000);
}

TEST(a_window_closed_early_or_very_late_says_so_and_the_next_realigns)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_turn(&schedule, 51 * SECOND, 0), 1003500, 1000);
    assert_time(schedule_turn(&schedule, 70 * SECOND, 0), 1004500, 19000);
    assert_time(schedule_turn(&schedule, schedule.due, 0), 1023500, 6500);
}

TEST(lost_time_is_in_no_window)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_turn(&schedule, 152 * SECOND, 100 * SECOND), 1003500, 2000);
    assert_time(schedule_turn(&schedule, schedule.due, 0), 1105500, 4500);
}

TEST(only_a_real_jump_of_the_wall_clock_is_a_step)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    struct moment later = {99 * SECOND, start.wall_lead + MILLISECOND, 0};
    ck_assert_int_eq(schedule_step(&schedule, later), 0);
    later.wall_lead = start.wall_lead - SECOND;
    ck_assert_int_eq(schedule_step(&schedule, later), -SECOND);
}

static void keep_line(void *lines, const char *line)
{
    arrput(*(char ***)lines, test_format("%s", line));
}

TEST(a_flood_of_lines_is_cut_short_and_counted_later)
{
    SCOPED(array_free) char **lines = NULL;
    struct warner log = {keep_line, &lines};
    struct rate_limit limit = {0};
    for (int i = 0; i < 100; i++)
        rate_limit_say(&limit, &log, "line %d", i);
    ck_assert_uint_eq(arrlenu(lines), 10);
    limit.full_at -= 60 * SECOND;
    rate_limit_say(&limit, &log, "a minute on");
    ck_assert_str_eq(arrlast(lines), "a minute on (90 more like this left out)");
}

/* Not as our own child, which a census leaves out. */
static pid_t start_grandchild(struct child *shell, const char *script)
{
    *shell = child_start("sh -c 'sh -c \"echo \\$\\$; %s\"; :'", script);
    return (pid_t)strtol(child_read_line(shell), NULL, 10);
}

TEST(a_census_finds_a_new_process_at_once_and_takes_no_thread_for_one)
{
    SCOPED(array_free) const char **names = NULL;
    arrput(names, daemon_alias("life_events", "new"));
    SCOPED(process_scanner_clear) struct process_scanner scanner = {.names = names};
    process_scanner_scan(&scanner);
    struct child shell;
    pid_t pid = start_grandchild(&shell, test_format("exec ./%s steady", *names));
    child_read_line(&shell);
    process_scanner_scan(&scanner);
    ck_assert_uint_eq(arrlenu(scanner.matches), 1);
    ck_assert_int_eq(scanner.matches->pid, pid);
    child_finish(&shell);
    process_scanner_scan(&scanner);
    ck_assert_uint_eq(arrlenu(scanner.matches), 0);
}

TEST(a_census_reads_few_of_many_old_processes_yet_finds_one_that_execs)
{
    enum { CROWD = 300 };
    SCOPED(array_free) const char **names = NULL;
    arrput(names, daemon_alias("server", "old"));
    struct child crowd = child_start(
        "sh -c 'exec 3<&0; for i in $(seq %d); do (read x <&3) & done; echo; wait'", CROWD);
    child_read_line(&crowd);
    struct child shell;
    start_grandchild(&shell, test_format("read x; exec ./%s 1 0", *names));
    SCOPED(process_scanner_clear) struct process_scanner scanner = {.names = names};
    process_scanner_scan(&scanner);
    size_t everyone = scanner.names_read, fewest = everyone;
    ck_assert_uint_gt(everyone, CROWD);
    target_nudge(&shell);
    child_read_line(&shell);
    for (size_t count = 0; count < everyone / 4; count++) {
        process_scanner_scan(&scanner);
        fewest = scanner.names_read < fewest ? scanner.names_read : fewest;
    }
    ck_assert_uint_eq(arrlenu(scanner.matches), 1);
    ck_assert_uint_lt(fewest, 64);
    child_finish(&crowd);
}
