/* Points in time, in nanoseconds since 1970: parsed from options, shown to people. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Reads one of these, in local time unless it ends in Z, UTC or an offset. The result is above 0.
 *
 *     now
 *     10m                             a TIME before `now`
 *     03:12[:SS]                      the latest such time that is not after `now`
 *     2026-12-25[ 03:12[:SS[.FFF]]]   a T may stand for the space
 *     @1798168320[.FFF]               seconds since 1970
 */
bool timestamp_parse(const char *text, int64_t now, int64_t *time, struct error *error);

struct timestamp_text {
    char text[40];
};

/* In local time, and as timestamp_parse() reads it: "2026-12-25 03:12:00 +0100", or "... UTC". */
struct timestamp_text timestamp_show(int64_t time);

struct period_text {
    char text[2 * sizeof(struct timestamp_text) + 8];
};

/* "2026-12-25 03:12:00 to 03:20:00 UTC". The second date or the first zone appears if it differs.
 */
struct period_text timestamp_show_period(int64_t start, int64_t end);
