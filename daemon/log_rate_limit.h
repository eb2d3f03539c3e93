/* Lets a kind of log line through in a burst, and then about once a minute. */
#pragma once

#include "base/duration.h"
#include "base/error.h"

/* A token bucket. A zeroed one is full. */
struct log_rate_limit {
    int64_t full_at;
    long long left_out; /* since the last line that passed */
};

/* Like warner_say(). The first line after some were left out says how many. */
PRINTF_LIKE(3)
void log_rate_limit_say(struct log_rate_limit *limit, const struct warner *log, const char *format,
                        ...);
