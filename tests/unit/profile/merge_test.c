#include "base/array.h"
#include "base/duration.h"
#include "profile/merge.h"
#include "profile/time_order.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
#include "tests/harness/test.h"

TEST(merge_adds_time_and_lets_blocks_follow_on)
{
    struct profile *faster = profiles_example();
    faster->period = MILLISECOND;
    faster->start_time -= SECOND;
    struct merge merge = {0};
    merge_add(&merge, profiles_example());
    merge_add(&merge, faster);
    OWNED(profile) *sum = merge_finish(&merge);
    ck_assert_int_eq(sum->period, MILLISECOND);
    ck_assert_int_eq(sum->start_time, 1699999999 * SECOND);
    ck_assert_int_eq(sum->duration, 4 * SECOND);
    assert_contains(profile_string(sum, sum->command), "app --say");
    static const uint32_t blocks[] = {1, 2, 3, 0, 4, 5, 6};
    ck_assert_uint_eq(arrlenu(sum->samples), COUNT_OF(blocks));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        ck_assert_uint_eq(sum->samples[i].labels.block, blocks[i]);
    ck_assert_uint_eq(sum->samples[4].stack, sum->samples[0].stack);
    ck_assert_double_eq(sum->samples[4].weight, 6e7);
    ck_assert_double_eq(sum->samples[3].weight, 2e7);
}

TEST_EACH(bare_count_is_one_period_in_either_order, 2)
{
    test_write_file("in", "main 2.5\n");
    struct profile *inputs[] = {profiles_load("in"), profiles_example()};
    struct merge merge = {0};
    merge_add(&merge, inputs[_i]);
    merge_add(&merge, inputs[1 - _i]);
    OWNED(profile) *sum = merge_finish(&merge);
    ck_assert_double_eq(arrlast(sum->samples).weight, 25 * MILLISECOND);
    ck_assert_int_eq(sum->duration, 0);
}

TEST(merge_of_one_profile_keeps_its_order)
{
    struct merge merge = {0};
    merge_add(&merge, ordered_profile_example());
    OWNED(profile) *same = merge_finish(&merge);
    OWNED(profile) *expected = ordered_profile_example();
    ck_assert_str_eq(ordered_profile_describe(same), ordered_profile_describe(expected));
}

TEST(merge_keeps_blames_adds_resources_and_loses_the_order)
{
    struct profile *first = ordered_profile_create();
    ordered_profile_add(first, ordered_profile_stack(first, "x;y"), (struct labels){0}, 0, 10);
    resources_add(&first->resources, (struct resource_reading){10 * MILLISECOND, {5}});
    struct merge merge = {0};
    merge_add(&merge, first);
    merge_add(&merge, ordered_profile_example());
    OWNED(profile) *sum = merge_finish(&merge);
    ck_assert(!time_order_is_kept(sum) && sum->has_queued);
    ck_assert_double_eq(arrlast(sum->resources).values[RESOURCE_USER], 4e9 + 5);
    const struct profile_blame *blame = &sum->blames[sum->samples[5].labels.blame];
    ck_assert_str_eq(profile_string(sum, blame->lock), "cache_lock");
    ck_assert_str_eq(profile_string(sum, blame->thread), "writer");
    ck_assert_uint_eq(blame->stack, ordered_profile_stack(sum, "run;put;audit;flush"));
}
