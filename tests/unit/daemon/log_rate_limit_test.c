#include "daemon/log_rate_limit.h"

#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/test.h"

static void keep_line(void *lines, const char *line)
{
    arrput(*(char ***)lines, test_format("%s", line));
}

TEST(a_flood_of_lines_is_cut_short_and_counted_later)
{
    SCOPED(array_free) char **lines = NULL;
    struct warner log = {keep_line, &lines};
    struct log_rate_limit limit = {0};
    for (int i = 0; i < 100; i++)
        log_rate_limit_say(&limit, &log, "line %d", i);
    ck_assert_uint_eq(arrlenu(lines), 10);
    limit.full_at -= 60 * SECOND;
    log_rate_limit_say(&limit, &log, "a minute on");
    ck_assert_str_eq(arrlast(lines), "a minute on (90 more like this left out)");
}
