#include "base/array.h"
#include "base/duration.h"
#include "profile/time_order.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/test.h"

TEST(runs_of_one_sample_join_only_where_they_touch)
{
    SCOPED(timeline_clear) struct timeline timeline = {.grain = 10};
    timeline_record(&timeline, (struct timeline_run){0, 10, 0});
    timeline_record(&timeline, (struct timeline_run){0, 10, 1});
    timeline_record(&timeline, (struct timeline_run){10, 30, 0});
    timeline_record(&timeline, (struct timeline_run){20, 30, 1});
    ck_assert_uint_eq(arrlenu(timeline.runs), 3);
    ck_assert_int_eq(timeline.runs[0].end, 30);
    ck_assert_int_eq(timeline.runs[1].end, 10);
}

/* The pattern repeats every eight ticks, so rounding always one way would erase some samples. */
TEST(long_timeline_stays_bounded_and_every_sample_keeps_its_time)
{
    enum { TICKS = 8 * TIMELINE_SPARE_RUNS, SAMPLES = 4, GRAIN = 1000 };
    static const uint32_t pattern[] = {0, 1, 0, 2, 2, 2, 0, 3};
    static const double truth[SAMPLES] = {0.375, 0.125, 0.375, 0.125};
    SCOPED(timeline_clear) struct timeline timeline = {.grain = GRAIN};
    size_t most = 0;
    for (int64_t tick = 0; tick < TICKS; tick++) {
        timeline_record(&timeline,
                        (struct timeline_run){tick * GRAIN, (tick + 1) * GRAIN, pattern[tick % 8]});
        most = arrlenu(timeline.runs) > most ? arrlenu(timeline.runs) : most;
    }
    ck_assert_uint_le(most, TIMELINE_SPARE_RUNS + SAMPLES);
    ck_assert_int_eq(timeline.grain, INT64_C(8) * GRAIN);
    double times[SAMPLES] = {0};
    int64_t end = 0, gaps = 0;
    array_each(run, timeline.runs) {
        times[run->sample] += (double)(run->end - run->start);
        gaps += run->start != end || run->end % timeline.grain != 0;
        end = run->end;
    }
    ck_assert_int_eq(gaps, 0);
    for (size_t i = 0; i < SAMPLES; i++)
        ck_assert_double_eq_tol(times[i] / (double)end, truth[i], 0.005);
}

TEST(runs_come_by_thread_without_overlap_and_end_with_the_profile)
{
    OWNED(profile) *profile = ordered_profile_create();
    uint32_t first = ordered_profile_stack(profile, "a"),
             second = ordered_profile_stack(profile, "b");
    ordered_profile_add(profile, first, (struct labels){.tid = 2}, 0, 90);
    ordered_profile_add(profile, second, (struct labels){.tid = 1}, 20, 50);
    ordered_profile_add(profile, first, (struct labels){.tid = 1}, 0, 30);
    ordered_profile_add(profile, first, (struct labels){.tid = 1}, 80, 90);
    profile->duration = 75 * MILLISECOND;
    ck_assert_str_eq(ordered_profile_describe(profile),
                     "1 0-30 unknown a\n1 30-50 unknown b\n2 0-75 unknown a\n");
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    ck_assert_uint_eq(time_order_thread_end(profile, runs, 0), 2);
    ck_assert_uint_eq(time_order_thread_end(profile, runs, 2), 3);
}

TEST(cut_keeps_its_part_of_the_weights_and_resources_in_new_blocks)
{
    OWNED(profile) *profile = ordered_profile_example();
    time_order_cut(profile, 1500 * MILLISECOND, 2500 * MILLISECOND);
    ck_assert_int_eq(profile->duration, SECOND);
    ck_assert_int_eq(profile->timeline.origin, 1500 * MILLISECOND);
    ck_assert_int_eq(profile->start_time, 1700000001500 * MILLISECOND);
    double weights[STATE_COUNT] = {0};
    int64_t count = 0;
    uint32_t blocks = 0;
    array_each(sample, profile->samples) {
        weights[sample->labels.state] += sample->weight;
        count += sample->count;
        blocks |= 1U << (sample->labels.block - 1);
    }
    ck_assert(weights[STATE_RUNNING] == 1e9 && weights[STATE_QUEUED] == 5e8 &&
              weights[STATE_WAITING] == 1e9);
    ck_assert_int_eq(count, 250);
    ck_assert_uint_eq(blocks, (1U << 20) - 1);
    assert_contains(ordered_profile_describe(profile),
                    "7 450-500 queued main;parse\n7 500-550 waiting main;put for cache_lock");
    ck_assert_double_eq(arrlast(profile->resources).values[RESOURCE_USER], 1e9);
}

TEST(cut_keeps_the_calibration_of_cpu_time)
{
    OWNED(profile) *profile = ordered_profile_create();
    uint32_t stack = ordered_profile_stack(profile, "a");
    ordered_profile_add(profile, stack, (struct labels){.tid = 1, .state = STATE_RUNNING}, 0, 1000);
    profile->duration = SECOND;
    struct profile_sample unseen = profile->samples[0];
    profile->samples[0].weight = 8e8;
    unseen.weight = 2e8;
    unseen.labels.state = STATE_QUEUED;
    profile_add_sample(profile, unseen);
    time_order_cut(profile, 0, SECOND / 2);
    double weights[STATE_COUNT] = {0};
    array_each(sample, profile->samples)
        weights[sample->labels.state] += sample->weight;
    ck_assert_double_eq(weights[STATE_RUNNING], 4e8);
    ck_assert_double_eq(weights[STATE_QUEUED], 1e8);
}
