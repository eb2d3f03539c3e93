/* Lengths of time, in nanoseconds: read from clocks, parsed from options, shown to people. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (3600 * SECOND)
#define DAY (86400 * SECOND)

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* A negative duration counts as none. */
static inline struct timespec duration_to_timespec(int64_t duration)
{
    if (duration < 0)
        duration = 0;
    return (struct timespec){duration / SECOND, duration % SECOND};
}

/* Reads 500ms, 30s, 5m, 2h, 7d, or a bare number of seconds. Only positive lengths pass. */
bool duration_parse(const char *text, int64_t *duration, struct error *error);

struct duration_text {
    char text[24];
};

/* Such as "32 µs", "1.5 s" or "2.0 h". */
struct duration_text duration_show(int64_t duration);
