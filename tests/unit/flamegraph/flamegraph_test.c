#include "flamegraph/flamegraph.h"
#include "tests/harness/test.h"

/* Counts that tie and that halve each other, in two threads; the largest come in `parts` samples.
 */
static char *draw_ties(bool backwards, int parts)
{
    enum { STACKS = 60 };
    OWNED(profile) *profile = profile_create();
    for (int step = 0; step < STACKS * parts; step++) {
        int i = (backwards ? STACKS * parts - 1 - step : step) % STACKS;
        uint32_t stack[2];
        for (int depth = 0; depth < 2; depth++)
            stack[depth] = profile_add_named_location(
                profile, 0, profile_add_string(profile, test_format("f%d", depth ? i % 3 : i)));
        struct labels labels = {.thread = profile_add_string(profile, i % 2 ? "odd" : "even"),
                                .block = (uint32_t)(1 + step / STACKS)};
        if (i % 3 < 2 && step >= STACKS)
            continue;
        int count = (30 << i % 3) / (i % 3 < 2 ? 1 : parts);
        profile_add_sample(profile,
                           (struct profile_sample){.stack = profile_add_stack(profile, stack, 2),
                                                   .labels = labels,
                                                   .count = count,
                                                   .weight = count});
    }
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &(struct error){0});
    FILE *stream = fopen("a.svg", "w");
    ck_assert(view && stream);
    flamegraph_write(stream, view, &flamegraph_defaults);
    ck_assert_int_eq(fclose(stream), 0);
    return test_read_file("a.svg");
}

TEST(order_and_division_of_samples_leave_no_trace)
{
    const char *plain = draw_ties(false, 1);
    for (int parts = 2; parts <= 30; parts++)
        ck_assert_msg(30 % parts || strcmp(draw_ties(false, parts), plain) == 0, "%d parts", parts);
    ck_assert(strcmp(draw_ties(true, 1), plain) == 0);
}
