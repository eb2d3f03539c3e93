#include "base/array.h"
#include "base/duration.h"
#include "profile/merge.h"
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
