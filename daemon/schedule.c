#include "daemon/schedule.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/duration.h"

/* NTP's gradual corrections move both clocks alike, so all that is left is real steps. */
#define SMALLEST_STEP (100 * MILLISECOND)

/* A window that is closed no later than this, or than half its length, is recorded as ending on
 * time. */
#define TOLERATED_DELAY (250 * MILLISECOND)

struct clock_reading schedule_read_clocks(void)
{
    /* Being preempted between the reads would look like a step. */
    for (;;) {
        int64_t now = clock_now();
        struct clock_reading clocks = {now, clock_read(CLOCK_REALTIME) - now,
                                       clock_read(CLOCK_BOOTTIME) - now};
        if (clock_now() - now < MILLISECOND)
            return clocks;
    }
}

/* On a whole millisecond of the wall clock, which is all that a path keeps. */
static int64_t round_down(const struct schedule *schedule, int64_t time)
{
    return time - (time + schedule->wall_offset) % MILLISECOND;
}

static void open_window(struct schedule *schedule, int64_t start)
{
    schedule->start = start;
    schedule->due = start + schedule->length - (start + schedule->wall_offset) % schedule->length;
}

struct schedule schedule_start(int64_t length, struct clock_reading clocks)
{
    struct schedule schedule = {
        .length = length, .wall_offset = clocks.wall_offset, .suspended = clocks.suspended};
    open_window(&schedule, round_down(&schedule, clocks.now));
    return schedule;
}

int64_t schedule_step(const struct schedule *schedule, struct clock_reading clocks)
{
    int64_t step = clocks.wall_offset - schedule->wall_offset;
    return llabs(step) < SMALLEST_STEP ? 0 : step;
}

struct window_time schedule_next_window(struct schedule *schedule, int64_t now, int64_t lost)
{
    int64_t start = schedule->start, delay = now - schedule->due;
    bool is_on_time = !lost && delay >= 0 && delay <= MIN(TOLERATED_DELAY, schedule->length / 2);
    int64_t next = is_on_time ? schedule->due : round_down(schedule, now);
    next = MAX(next, start + MILLISECOND);
    open_window(schedule, next);
    int64_t end = MAX(round_down(schedule, next - lost), start + MILLISECOND);
    return (struct window_time){start + schedule->wall_offset, end - start};
}
