/* When windows begin and end. They are timed by the monotonic clock, and end where the wall clock
 * is at a multiple of their length. It reads no clock itself except in schedule_read_clocks(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock_reading {
    int64_t now;         /* monotonic */
    int64_t wall_offset; /* how far the wall clock is ahead of it */
    int64_t suspended;   /* how long the machine has been suspended since it booted */
};

struct clock_reading schedule_read_clocks(void);

struct schedule {
    int64_t length;
    int64_t start, due; /* of the open window, by the monotonic clock */
    int64_t wall_offset, suspended;
};

struct window_time {
    int64_t start; /* since 1970 */
    int64_t span;
};

struct schedule schedule_start(int64_t length, struct clock_reading clocks);

/* By how much the wall clock has jumped since the schedule started, or 0 if too little to matter.
 * The schedule must then be started again. */
int64_t schedule_step(const struct schedule *schedule, struct clock_reading clocks);

/* Ends the open window and opens the next. `lost` is time at its end that was not sampled. */
struct window_time schedule_next_window(struct schedule *schedule, int64_t now, int64_t lost);
