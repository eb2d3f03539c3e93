#include "base/array.h"
#include "base/size.h"
#include "tests/harness/test.h"

static const struct {
    const char *text;
    int64_t size; /* 0 if it is refused */
} sizes[] = {
    {"200M", 200 * MEBIBYTE},
    {"1G", GIBIBYTE},
    {"1.5k", 1536},
    {"2GiB", 2 * GIBIBYTE},
    {"3mb", 3 * MEBIBYTE},
    {"4096", 4096},
    {"", 0},
    {"0", 0},
    {"-1M", 0},
    {"M", 0},
    {"1e3", 0},
    {"5X", 0},
    {"99999T", 0},
};

TEST_EACH(sizes_are_parsed_or_refused, COUNT_OF(sizes))
{
    struct error error;
    int64_t size = 0;
    ck_assert(size_parse(sizes[_i].text, &size, &error) == (sizes[_i].size > 0));
    ck_assert_int_eq(size, sizes[_i].size);
}

TEST(sizes_are_shown_in_the_nearest_unit)
{
    ck_assert_str_eq(size_show(1023).text, "1023 B");
    ck_assert_str_eq(size_show(MEBIBYTE - 1).text, "1.0 MiB");
    ck_assert_str_eq(size_show(200 * MEBIBYTE).text, "200 MiB");
}
