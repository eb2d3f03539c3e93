#include "profile/resources.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "tests/harness/test.h"

static struct resource_reading *readings_of(const double (*rows)[3], size_t count)
{
    struct resource_reading *readings = NULL;
    for (size_t i = 0; i < count; i++)
        resources_add(&readings, (struct resource_reading){
                                     (int64_t)rows[i][0],
                                     {[RESOURCE_USER] = rows[i][1], [RESOURCE_RSS] = rows[i][2]}});
    return readings;
}

/* Time, user time and resident bytes. */
static const double rows[][3] = {{0, 0, 100}, {10, 8, 300}, {20, 10, 200}};

static void assert_reading(struct resource_reading reading, int64_t time, double user, double rss)
{
    ck_assert_int_eq(reading.time, time);
    ck_assert_double_eq(reading.values[RESOURCE_USER], user);
    ck_assert_double_eq(reading.values[RESOURCE_RSS], rss);
}

TEST(readings_of_a_day_stay_few_and_keep_both_ends)
{
    SCOPED(array_free) struct resource_reading *readings = NULL;
    for (int64_t time = 0; time <= DAY; time += 100 * MILLISECOND)
        resources_add(&readings, (struct resource_reading){time, {(double)time / 2}});
    ck_assert_uint_lt(arrlenu(readings), 1000);
    assert_reading(readings[0], 0, 0, 0);
    assert_reading(arrlast(readings), DAY, (double)DAY / 2, 0);
    for (size_t i = 1; i < arrlenu(readings); i++)
        ck_assert_int_le(readings[i].time - readings[i - 1].time,
                         readings[i].time / 32 + 200 * MILLISECOND);
}

TEST(values_are_interpolated_between_readings_and_held_beyond_them)
{
    SCOPED(array_free) struct resource_reading *readings = readings_of(rows, COUNT_OF(rows));
    assert_reading(resources_at(readings, 5), 5, 4, 200);
    assert_reading(resources_at(readings, 10), 10, 8, 300);
    assert_reading(resources_at(readings, 99), 99, 10, 200);
    assert_reading(resources_at(readings, -1), -1, 0, 100);
}

TEST(cut_starts_totals_anew_and_keeps_levels)
{
    SCOPED(array_free) struct resource_reading *readings = readings_of(rows, COUNT_OF(rows));
    resources_cut(&readings, 5, 15);
    ck_assert_uint_eq(arrlenu(readings), 3);
    assert_reading(readings[0], 0, 0, 200);
    assert_reading(readings[1], 5, 4, 300);
    assert_reading(readings[2], 10, 5, 250);
}

TEST(join_adds_totals_only_if_both_runs_have_them)
{
    SCOPED(array_free) struct resource_reading *readings = readings_of(rows, COUNT_OF(rows));
    SCOPED(array_free) struct resource_reading *other = readings_of(rows, 2);
    resources_join(&readings, other);
    assert_reading(arrlast(readings), 30, 18, 0);
    resources_join(&readings, NULL);
    ck_assert_ptr_null(readings);
    resources_join(&readings, other);
    ck_assert_ptr_null(readings);
}
