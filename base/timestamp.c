#include "base/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/duration.h"

enum { DAY_SECONDS = 24 * 60 * 60 };

/* In 2261, shortly before nanoseconds overflow. */
#define LAST_SECOND INT64_C(9200000000)

/* A date and time as it was written. */
struct written {
    struct tm parts;
    int64_t fraction;
    bool has_date, has_zone;
};

/* Steps over the text if it has the format, and else changes nothing. */
static bool take(const char **rest, const char *format, struct tm *parts)
{
    struct tm tried = *parts;
    const char *end = strptime(*rest, format, &tried);
    if (end) {
        *rest = end;
        *parts = tried;
    }
    return end;
}

static int64_t take_fraction(const char **rest)
{
    int64_t fraction = 0;
    if (**rest != '.' || !isdigit((unsigned char)(*rest)[1]))
        return 0;
    for (int64_t place = SECOND / 10; isdigit((unsigned char)*++*rest); place /= 10)
        fraction += place * (**rest - '0');
    return fraction;
}

static bool read_written(const char *text, struct written *written)
{
    struct tm *parts = &written->parts;
    written->has_date = take(&text, "%Y-%m-%d", parts);
    bool has_time = (written->has_date && take(&text, "T%H:%M", parts)) ||
                    ((!written->has_date || *text == ' ') && take(&text, "%H:%M", parts));
    if (has_time && take(&text, ":%S", parts))
        written->fraction = take_fraction(&text);
    written->has_zone = take(&text, " UTC", parts) || take(&text, " %z", parts);
    return (written->has_date || has_time) && !*text;
}

static bool is_same_minute(const struct tm *left, const struct tm *right)
{
    return left->tm_year == right->tm_year && left->tm_mon == right->tm_mon &&
           left->tm_mday == right->tm_mday && left->tm_hour == right->tm_hour &&
           left->tm_min == right->tm_min;
}

/* Finds the times at which local clocks show `parts`, and returns their count: 0 or 2 around a
 * change to or from summer time, and otherwise 1. */
static int find_readings(const struct tm *parts, bool has_zone, time_t readings[2])
{
    struct tm check = *parts;
    time_t in_utc = timegm(&check);
    if (!is_same_minute(&check, parts))
        return 0;
    if (has_zone) {
        readings[0] = in_utc - parts->tm_gmtoff;
        return 1;
    }
    int count = 0;
    for (time_t near = in_utc - DAY_SECONDS; near <= in_utc + DAY_SECONDS;
         near += (time_t)2 * DAY_SECONDS) {
        localtime_r(&near, &check);
        time_t reading = in_utc - check.tm_gmtoff;
        if (is_same_minute(localtime_r(&reading, &check), parts) &&
            (!count || reading != readings[0]))
            readings[count++] = reading;
    }
    return count;
}

/* The latest time with this time of day that is not after `now`, or 0. It tries several dates,
 * since the local date may differ from UTC's, and summer time may skip the time on one of them. */
static time_t latest_reading(struct written written, time_t now)
{
    time_t latest = 0, readings[2];
    for (time_t day = now - (time_t)3 * DAY_SECONDS; day <= now + DAY_SECONDS; day += DAY_SECONDS) {
        struct tm date;
        gmtime_r(&day, &date);
        written.parts.tm_year = date.tm_year;
        written.parts.tm_mon = date.tm_mon;
        written.parts.tm_mday = date.tm_mday;
        for (int i = find_readings(&written.parts, written.has_zone, readings); i-- > 0;)
            if (readings[i] <= now)
                latest = MAX(latest, readings[i]);
    }
    return latest;
}

static bool settle(const char *text, int64_t seconds, int64_t fraction, int64_t *time,
                   struct error *error)
{
    /* East of Greenwich, 1970 began before second 0. */
    if (seconds <= -DAY_SECONDS || seconds > LAST_SECOND)
        return error_set(error, "'%s' is out of range; give a moment from 1970 to 2260", text);
    *time = MAX(seconds * SECOND + fraction, 1); /* callers take 0 for no time at all */
    return true;
}

static bool resolve_written(const char *text, const struct written *written, int64_t now,
                            int64_t *time, struct error *error)
{
    tzset();
    if (!written->has_date)
        return settle(text, latest_reading(*written, now / SECOND), written->fraction, time, error);
    time_t readings[2];
    int count = find_readings(&written->parts, written->has_zone, readings);
    if (count == 0)
        return error_set(error, "there is no '%s': the calendar or the local clock skips it", text);
    if (!settle(text, readings[0], written->fraction, time, error))
        return false;
    return count == 1 ||
           error_set(error, "'%s' comes twice, as clocks go back; write '%s' or '%s'", text,
                     timestamp_show(*time).text, timestamp_show(readings[1] * SECOND).text);
}

bool timestamp_parse(const char *text, int64_t now, int64_t *time, struct error *error)
{
    struct written written = {0};
    int64_t ago = 0;
    if (read_written(text, &written))
        return resolve_written(text, &written, now, time, error);
    if (text[0] == '@' && isdigit((unsigned char)text[1])) {
        char *end;
        int64_t seconds = strtoll(text + 1, &end, 10);
        const char *rest = end;
        int64_t fraction = take_fraction(&rest);
        if (!*rest)
            return settle(text, seconds, fraction, time, error);
    }
    if (strcmp(text, "now") == 0 || (duration_parse(text, &ago, error) && ago < now)) {
        *time = now - ago;
        return true;
    }
    return error_set(error,
                     "'%s' is not a moment; write it like 10m (ago), 03:12, '2026-12-25 03:12:30', "
                     "2026-12-25T03:12Z or @1798168320",
                     text);
}

struct pieces {
    char date[12], clock[12], zone[8];
};

static struct pieces pieces_of(int64_t time)
{
    struct pieces pieces = {.zone = "UTC"};
    struct tm parts = {0};
    tzset();
    localtime_r(&(time_t){time / SECOND}, &parts);
    strftime(pieces.date, sizeof pieces.date, "%F", &parts);
    strftime(pieces.clock, sizeof pieces.clock, "%T", &parts);
    if (parts.tm_gmtoff)
        strftime(pieces.zone, sizeof pieces.zone, "%z", &parts);
    return pieces;
}

struct timestamp_text timestamp_show(int64_t time)
{
    struct pieces pieces = pieces_of(time);
    struct timestamp_text shown;
    snprintf(shown.text, sizeof shown.text, "%s %s %s", pieces.date, pieces.clock, pieces.zone);
    return shown;
}

struct period_text timestamp_show_period(int64_t start, int64_t end)
{
    struct pieces first = pieces_of(start), last = pieces_of(end);
    struct period_text shown;
    if (strcmp(first.zone, last.zone) != 0)
        snprintf(shown.text, sizeof shown.text, "%s to %s", timestamp_show(start).text,
                 timestamp_show(end).text);
    else if (strcmp(first.date, last.date) != 0)
        snprintf(shown.text, sizeof shown.text, "%s %s to %s", first.date, first.clock,
                 timestamp_show(end).text);
    else
        snprintf(shown.text, sizeof shown.text, "%s %s to %s %s", first.date, first.clock,
                 last.clock, last.zone);
    return shown;
}
