#include "daemon/schedule.h"

#include "base/duration.h"
#include "tests/harness/test.h"

#define WINDOW (10 * SECOND)

/* The wall clock says 1003.5 s when the monotonic one says 50 s. */
static const struct clock_reading start = {50 * SECOND, 953500 * MILLISECOND, 0};

static void assert_time(struct window_time time, int64_t start_ms, int64_t span_ms)
{
    ck_assert_int_eq(time.start, start_ms * MILLISECOND);
    ck_assert_int_eq(time.span, span_ms * MILLISECOND);
}

TEST(windows_end_on_multiples_of_the_wall_clock_though_closed_a_little_late)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_next_window(&schedule, schedule.due + 3 * MILLISECOND, 0), 1003500, 6500);
    assert_time(schedule_next_window(&schedule, schedule.due + 90 * MILLISECOND, 0), 1010000,
                10000);
}

TEST(a_window_closed_early_or_very_late_says_so_and_the_next_realigns)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_next_window(&schedule, 51 * SECOND, 0), 1003500, 1000);
    assert_time(schedule_next_window(&schedule, 70 * SECOND, 0), 1004500, 19000);
    assert_time(schedule_next_window(&schedule, schedule.due, 0), 1023500, 6500);
}

TEST(lost_time_is_in_no_window)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    assert_time(schedule_next_window(&schedule, 152 * SECOND, 100 * SECOND), 1003500, 2000);
    assert_time(schedule_next_window(&schedule, schedule.due, 0), 1105500, 4500);
}

TEST(only_a_real_jump_of_the_wall_clock_is_a_step)
{
    struct schedule schedule = schedule_start(WINDOW, start);
    struct clock_reading later = {99 * SECOND, start.wall_offset + MILLISECOND, 0};
    ck_assert_int_eq(schedule_step(&schedule, later), 0);
    later.wall_offset = start.wall_offset - SECOND;
    ck_assert_int_eq(schedule_step(&schedule, later), -SECOND);
}
