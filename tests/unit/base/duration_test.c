#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/test.h"

static const struct {
    const char *text;
    int64_t duration; /* 0 if it is refused */
} durations[] = {
    {"500ms", 500 * MILLISECOND},
    {"0.25", 250 * MILLISECOND},
    {"5m", 300 * SECOND},
    {"2h", 7200 * SECOND},
    {"7d", 604800 * SECOND},
    {"", 0},
    {"0", 0},
    {"-1", 0},
    {"nan", 0},
    {"5x", 0},
    {"0x10", 0},
    {"1.2.3", 0},
    {"99999999d", 0},
};

TEST_EACH(times_are_parsed_or_refused, COUNT_OF(durations))
{
    struct error error;
    int64_t duration = 0;
    ck_assert(duration_parse(durations[_i].text, &duration, &error) ==
              (durations[_i].duration > 0));
    ck_assert_int_eq(duration, durations[_i].duration);
}

TEST(times_are_shown_in_the_unit_that_fits_their_rounded_value)
{
    ck_assert_str_eq(duration_show(32 * MICROSECOND).text, "32 µs");
    ck_assert_str_eq(duration_show(SECOND - 1).text, "1.0 s");
}
