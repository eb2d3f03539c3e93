/* How running time is shared among a stream's samples. */
#include "base/array.h"
#include "sampler/stream_weights.h"
#include "tests/harness/test.h"

static double weight_of(const struct group_clock *clock, uint32_t stack)
{
    double total = 0;
    array_each(sample, clock->counts->profile->samples)
        total += sample->stack == stack ? sample->weight : 0;
    return total;
}

static void run_for(struct stream_weights *stream, int64_t periods)
{
    stream_weights_take_pending(stream,
                                &(struct sample_weights){.pending[STATE_RUNNING] = {1, periods}});
    stream->measured += (double)periods;
}

static const int64_t periods_for_three[] = {1, 2, 3, 4, 25};

TEST_EACH(samples_get_equal_shares_on_average_and_the_total_is_exact, COUNT_OF(periods_for_three))
{
    enum { ROUNDS = 3000 };
    OWNED(stack_counts) *counts = stack_counts_create(1);
    struct group_clock clock = {.counts = counts, .random = 1};
    SCOPED(stream_weights_clear) struct stream_weights stream = {0};
    for (int round = 0; round < ROUNDS; round++) {
        run_for(&stream, periods_for_three[_i]);
        for (uint32_t stack = 1; stack <= 3; stack++)
            stream_weights_add(&stream, (struct streamed_stack){stack, WALK_ROOT});
        stream_weights_share_out(&stream, &(struct sample_weights){0}, &clock, STREAM_GOES_ON);
    }
    double total = (double)(ROUNDS * periods_for_three[_i]);
    ck_assert(weight_of(&clock, 1) + weight_of(&clock, 2) + weight_of(&clock, 3) == total);
    for (uint32_t stack = 1; stack <= 3; stack++)
        ck_assert_double_eq_tol(weight_of(&clock, stack), total / 3, 100);
}

TEST(time_without_samples_waits_for_one_and_in_the_end_goes_to_the_latest)
{
    OWNED(stack_counts) *counts = stack_counts_create(1);
    struct group_clock clock = {.counts = counts};
    struct sample_weights weights = {0};
    SCOPED(stream_weights_clear) struct stream_weights stream = {.latest = {1, WALK_ROOT}};
    run_for(&stream, 5);
    stream_weights_share_out(&stream, &weights, &clock, STREAM_GOES_ON);
    stream_weights_add(&stream, (struct streamed_stack){2, WALK_ROOT});
    stream_weights_share_out(&stream, &weights, &clock, STREAM_GOES_ON);
    ck_assert(weight_of(&clock, 1) == 0 && weight_of(&clock, 2) == 5);
    run_for(&stream, 3);
    stream_weights_share_out(&stream, &weights, &clock, STREAM_FLUSHES);
    ck_assert(weight_of(&clock, 2) == 8);
}

TEST(the_end_of_a_burst_keeps_its_weight_though_the_next_tick_finds_the_thread_asleep)
{
    enum { BURSTS = 500, BODY = 1, END = 2 };
    OWNED(stack_counts) *counts = stack_counts_create(1);
    struct group_clock clock = {.counts = counts, .tick = {1, 10}, .random = 1};
    SCOPED(stream_weights_clear) struct stream_weights stream = {0};
    for (int burst = 0; burst < BURSTS; burst++) {
        /* Five ticks of 10 periods find it running. It runs for 45 before the last, and 5 after. */
        for (int drain = 0; drain < 6; drain++) {
            int ran = drain == 0 || drain == 5 ? 5 : 10;
            stream.balance += drain < 5 ? 10 : 0;
            stream.measured += ran;
            for (int i = 0; i < ran; i++)
                stream_weights_add(&stream,
                                   (struct streamed_stack){drain < 5 ? BODY : END, WALK_ROOT});
            stream_weights_share_out(&stream, &(struct sample_weights){0}, &clock, STREAM_GOES_ON);
        }
    }
    ck_assert_double_eq_tol(weight_of(&clock, END) / BURSTS, 5, 0.75);
    ck_assert_double_eq_tol(weight_of(&clock, BODY) + weight_of(&clock, END), 50 * BURSTS, 10);
}
