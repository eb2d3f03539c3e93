#include "profile/formats/pprof_series.h"

#include "base/array.h"
#include "tests/harness/test.h"

/* The positions are of two samples, and their hash is 0. */
static bool read_timeline(const char *text, struct timeline *timeline, struct error *error)
{
    SCOPED(array_free) uint32_t *samples = NULL;
    arrput(samples, 1);
    arrput(samples, 0);
    return pprof_series_read_timeline(text, &(struct pprof_positions){samples, 0}, timeline, error);
}

TEST(timeline_rows_count_from_the_row_before)
{
    SCOPED(timeline_clear) struct timeline timeline = {0};
    struct error error;
    ck_assert(read_timeline("10 5 0\n0 2 4\n1 -6 1", &timeline, &error));
    ck_assert(timeline.grain == 10 && arrlenu(timeline.runs) == 2);
    const struct timeline_run *runs = timeline.runs;
    ck_assert(runs[0].start == 10 && runs[0].end == 30 && runs[0].sample == 1);
    ck_assert(runs[1].start == 0 && runs[1].end == 5 && runs[1].sample == 0);
}

TEST(timeline_of_other_samples_lapses)
{
    SCOPED(timeline_clear) struct timeline timeline = {0};
    struct error error;
    ck_assert(read_timeline("10 5 123\n7 2 4", &timeline, &error));
    ck_assert(!timeline.grain && !timeline.runs);
}

TEST(damaged_timeline_is_refused)
{
    static const char *const notes[] = {
        "10 5",
        "0 5 0",
        "10 -5 0",
        "10 5 0\n2 0 1",
        "10 5 0\n-1 0 1",
        "10 5 0\n0 -1 1",
        "10 5 0\n0 9 -1",
        "10 5 0\n0 0 0",
        "10 5 0\n0 0",
        "10 5 0\n0 0 1 1",
        "10 5 0\n0 0 x",
        "10 5 0\n0 0 99999999999999999999",
        "10 2000000000000000000 0\n0 0 2000000000000000000",
        "10 1 0\n0 2000000000000000000 2000000000000000000",
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        SCOPED(timeline_clear) struct timeline timeline = {0};
        struct error error;
        ck_assert_msg(!read_timeline(notes[i], &timeline, &error), "%s", notes[i]);
        assert_contains(error.message, "its timeline cannot be decoded");
    }
}

static char *repeated(const char *heading, const char *part, size_t count)
{
    char *text = test_keep(memory_allocate(strlen(heading) + count * strlen(part) + 1, 1));
    for (char *end = stpcpy(text, heading); count > 0; count--)
        end = stpcpy(end, part);
    return text;
}

TEST(timeline_with_too_many_runs_is_refused)
{
    SCOPED(timeline_clear) struct timeline timeline = {0};
    struct error error;
    size_t limit = (size_t)4 * (TIMELINE_SPARE_RUNS + 2);
    ck_assert(!read_timeline(repeated("1 1 0", "\n0 1 1", limit + 1), &timeline, &error));
    ck_assert_uint_eq(arrlenu(timeline.runs), limit);
}

TEST(resources_may_have_unknown_columns_in_any_order)
{
    SCOPED(array_free) struct resource_reading *readings = NULL;
    struct error error;
    ck_assert(
        pprof_series_read_resources("time rss later user\n0 1 2 0\n5 6 7 8", &readings, &error));
    ck_assert(arrlenu(readings) == 2 && readings[1].time == 5);
    ck_assert(readings[1].values[RESOURCE_RSS] == 6 && readings[1].values[RESOURCE_USER] == 8);
}

TEST(damaged_or_huge_resources_are_refused)
{
    const char *const notes[] = {
        "time user",
        "time user\n0",
        "time user\n0 1 2",
        "time user\n-1 0",
        "time user\n5 0\n4 0",
        "time user\n0 nan",
        "time user\n0 99999999999999999999",
        test_format("%s\n0", repeated("time", " user", 64)),
        repeated("time", "\n0", 65537),
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        SCOPED(array_free) struct resource_reading *readings = NULL;
        struct error error;
        ck_assert_msg(!pprof_series_read_resources(notes[i], &readings, &error), "%.50s", notes[i]);
        assert_contains(error.message, "its resources cannot be decoded");
    }
}
