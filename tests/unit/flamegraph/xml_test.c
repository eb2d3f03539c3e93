#include "flamegraph/xml.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "tests/harness/test.h"

static void check_hundredths(double number)
{
    char ours[400] = "", expected[sizeof ours];
    FILE *stream = fmemopen(ours, sizeof ours, "w");
    xml_write_hundredths(stream, number);
    fclose(stream);
    snprintf(expected, sizeof expected, "%.2f", number);
    if (strcmp(ours, expected) != 0)
        ck_abort_msg("%a was written as %s, not %s", number, ours, expected);
}

TEST(hundredths_are_rounded_as_printf_rounds_them)
{
    const double edges[] = {0, -0.0, -1.5, 0.125, 0.375, 99.999, 1e13, 1e300, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_hundredths(edges[i]);
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        double tie = (i + 0.5) / 100;
        check_hundredths(tie);
        check_hundredths(nextafter(tie, 0));
        check_hundredths(nextafter(tie, INFINITY));
        check_hundredths(ldexp(random_fraction(&seed), i % 50));
    }
}

TEST(whole_numbers_keep_every_digit)
{
    char text[32] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    xml_write_whole(stream, 0);
    xml_write_whole(stream, ULONG_MAX);
    fclose(stream);
    ck_assert_str_eq(text, "018446744073709551615");
}
