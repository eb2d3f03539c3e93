#include "base/timestamp.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

/* Clocks go forward on 2026-03-29 and back on 2026-10-25, at 01:00 UTC. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW "2026-12-25 15:30:00"

static const struct {
    const char *zone, *now, *text, *utc;
} moments[] = {
    {BERLIN, NOW, "now", NOW},
    {BERLIN, NOW, "10m", "2026-12-25 15:20:00"},
    {BERLIN, NOW, "90", "2026-12-25 15:28:30"},
    {BERLIN, NOW, "03:12", "2026-12-25 02:12:00"},
    {BERLIN, NOW, "16:30", NOW},
    {BERLIN, NOW, "16:30:01", "2026-12-24 15:30:01"},
    {BERLIN, NOW, "3:12Z", "2026-12-25 03:12:00"},
    {BERLIN, NOW, "2026-07-01", "2026-06-30 22:00:00"},
    {BERLIN, NOW, "2026-12-25 03:12", "2026-12-25 02:12:00"},
    {BERLIN, NOW, "2026-12-25T03:12:30Z", "2026-12-25 03:12:30"},
    {BERLIN, NOW, "2026-12-25T03:12-05:30", "2026-12-25 08:42:00"},
    {BERLIN, NOW, "2026-10-25 02:30:00 +0100", "2026-10-25 01:30:00"},
    {BERLIN, NOW, "2026-12-25 03:12:00 UTC", "2026-12-25 03:12:00"},
    {BERLIN, NOW, "@1798168320", "2026-12-25 03:12:00"},
    {BERLIN, "2026-03-29 12:00:00", "02:30", "2026-03-28 01:30:00"},
    {BERLIN, "2026-10-25 01:10:00", "02:30", "2026-10-25 00:30:00"},
    {BERLIN, "2026-10-25 01:40:00", "02:30", "2026-10-25 01:30:00"},
    {"EAST-14", NOW, "03:12", "2026-12-25 13:12:00"},
    {"WEST12", NOW, "23:00", "2026-12-25 11:00:00"},
};

TEST(each_form_gives_its_time_and_is_shown_as_it_reads)
{
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        setenv("TZ", moments[i].zone, 1);
        struct error error;
        int64_t time = 0, again = 0;
        ck_assert_msg(timestamp_parse(moments[i].text, store_time(moments[i].now), &time, &error),
                      "%s", error.message);
        ck_assert_msg(time == store_time(moments[i].utc), "%s is %s", moments[i].text,
                      timestamp_show(time).text);
        ck_assert(timestamp_parse(timestamp_show(time).text, 0, &again, &error));
        ck_assert_int_eq(again, time);
    }
}

TEST(fractions_of_a_second_are_kept)
{
    struct error error;
    int64_t time = 0;
    ck_assert(timestamp_parse("1970-01-01T00:00:02.25Z", 0, &time, &error));
    ck_assert_int_eq(time, 2250 * MILLISECOND);
    ck_assert(timestamp_parse("@3.0000000019", 0, &time, &error));
    ck_assert_int_eq(time, 3 * SECOND + 1);
}

TEST(start_of_1970_is_the_earliest_time_in_any_zone)
{
    static const char *const spellings[] = {"@0", "@0.0", "1970-01-01", "1970-01-01T00:00Z"};
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct error error;
        int64_t time;
        ck_assert_msg(timestamp_parse(spellings[i], store_time(NOW), &time, &error), "%s",
                      error.message);
        ck_assert_int_eq(time, 1);
    }
}

TEST(what_is_no_single_time_is_refused_with_the_cause)
{
    static const char *const refusals[][2] = {
        {"", "not a moment"},
        {"yesterday", "not a moment"},
        {"24:00", "not a moment"},
        {"03:12 pm", "not a moment"},
        {"2026-12-25T", "not a moment"},
        {"1798212601", "@1798168320"},
        {"@-5", "not a moment"},
        {"1969-12-25", "out of range"},
        {"@99999999999999999999", "out of range"},
        {"9999-01-01", "out of range"},
        {"2026-02-30", "there is no"},
        {"2026-03-29 02:30", "there is no"},
        {"2026-10-25 02:30", "'2026-10-25 02:30:00 +0200' or '2026-10-25 02:30:00 +0100'"},
    };
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct error error;
        int64_t time;
        ck_assert_msg(!timestamp_parse(refusals[i][0], store_time(NOW), &time, &error), "%s",
                      refusals[i][0]);
        assert_contains(error.message, refusals[i][1]);
    }
}

TEST(period_repeats_only_what_differs)
{
    static const char *const periods[][2] = {
        {"2026-10-24 11:00:00", "2026-10-24 12:00:00 to 13:00:00 +0200"},
        {"2026-10-24 23:00:00", "2026-10-24 12:00:00 to 2026-10-25 01:00:00 +0200"},
        {"2026-10-25 10:00:00", "2026-10-24 12:00:00 +0200 to 2026-10-25 11:00:00 +0100"},
    };
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        struct period_text shown =
            timestamp_show_period(store_time("2026-10-24 10:00:00"), store_time(periods[i][0]));
        ck_assert_str_eq(shown.text, periods[i][1]);
    }
}
