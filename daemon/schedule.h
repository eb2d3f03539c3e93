/* When windows begin and end. They are timed by the monotonic clock, and end where the wall clock
 * is at a multiple of their length. It reads no clock itself but in moment_now(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
    int64_t now;       /* monotonic */
    int64_t wall_lead; /* how far the wall clock is ahead of it */
    int64_t suspended; /* how long the machine has been, since it booted */
};

struct moment moment_now(void);

struct schedule {
    int64_t length;
    int64_t start, due; /* of the open window, by the monotonic clock */
    int64_t wall_lead, suspended;
};

struct window_time {
    int64_t start; /* since 1970 */
    int64_t span;
};

struct schedule schedule_start(int64_t length, struct moment moment);

/* By how much the wall clock has jumped since the schedule started, or 0 if too little to matter.
 * The schedule must then be started again. */
int64_t schedule_step(const struct schedule *schedule, struct moment moment);

/* Ends the open window and opens the next. `lost` is time at its end that was not sampled. */
struct window_time schedule_turn(struct schedule *schedule, int64_t now, int64_t lost);
