/* One thread's weights, on simulated lives. */
#include "sampler/sample_weights.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "tests/harness/test.h"

enum { TICKS = 2000000, LONGEST_STRIDE = 64 };

struct outcome {
    double periods, busy_periods; /* the truth */
    double counted, counted_busy, visits;
};

/* The thread sleeps, but for bursts of `length` ticks that begin with a `chance` at each tick. */
static struct outcome live(double chance, int length, int most_periods, int awake_stride,
                           uint64_t seed)
{
    OWNED(stack_counts) *counts = stack_counts_create(10 * MILLISECOND);
    struct group_clock clock = {.counts = counts, .random = seed, .awake_stride = awake_stride};
    struct sample_weights weights = sample_weights_open(&clock, 1, 1);
    struct outcome outcome = {0};
    uint64_t random = ~seed;
    bool has_run = true;
    for (int64_t tick = 1, next_visit = 0, busy_until = 0; tick <= TICKS; tick++) {
        clock.tick = (struct weight){1, 1 + (int64_t)(random_fraction(&random) * most_periods)};
        clock.elapsed = (struct weight){tick, clock.elapsed.periods + clock.tick.periods};
        if (tick >= busy_until && random_fraction(&random) < chance)
            busy_until = tick + length;
        bool is_busy = tick < busy_until;
        has_run |= is_busy;
        outcome.busy_periods += (double)(is_busy * clock.tick.periods);
        if (tick < next_visit)
            continue;
        struct sample_weights before = weights;
        weights.walk_end = WALK_ROOT;
        sample_weights_visited(&weights, &before, &clock,
                               (struct look){has_run ? LOOK_READ : LOOK_UNCHANGED,
                                             is_busy ? STATE_RUNNING : STATE_WAITING, false});
        sample_weights_flush(&weights, &clock, STATE_RUNNING);
        sample_weights_flush(&weights, &clock, STATE_WAITING);
        next_visit = sample_weights_plan_visit(&weights, &clock, LONGEST_STRIDE);
        has_run = is_busy;
        outcome.visits++;
    }
    sample_weights_catch_up(&weights, &clock, clock.elapsed);
    outcome.periods = (double)clock.elapsed.periods;
    array_each(sample, counts->profile->samples) {
        double periods = profile_count_of(counts->profile, sample->weight);
        outcome.counted += periods;
        outcome.counted_busy += sample->labels.state == STATE_RUNNING ? periods : 0;
    }
    return outcome;
}

/* Found at tick 1, seen asleep at tick 4, and first visited at tick 10. */
TEST_EACH(a_late_first_visit_stands_for_the_time_since_the_thread_was_seen_asleep, 2)
{
    OWNED(stack_counts) *counts = stack_counts_create(10 * MILLISECOND);
    struct group_clock clock = {.counts = counts, .elapsed = {1, 1}, .tick = {1, 1}};
    struct sample_weights weights = sample_weights_open(&clock, 1, 1);
    clock.elapsed = (struct weight){4, 4};
    sample_weights_note_asleep(&weights, &clock);
    clock.elapsed = (struct weight){10, 10};
    struct sample_weights before = weights;
    sample_weights_visited(&weights, &before, &clock,
                           (struct look){LOOK_READ, _i ? STATE_RUNNING : STATE_WAITING, false});
    sample_weights_flush(&weights, &clock, STATE_RUNNING);
    sample_weights_flush(&weights, &clock, STATE_WAITING);
    int64_t running = 0, all = 0;
    array_each(sample, counts->profile->samples) {
        running += sample->labels.state == STATE_RUNNING ? sample->count : 0;
        all += sample->count;
    }
    ck_assert_int_eq(running, _i ? 7 : 0);
    ck_assert_int_eq(all, 10);
}

TEST(a_sleeper_gets_all_its_time_from_few_visits)
{
    struct outcome outcome = live(0, 0, 3, 1, 1);
    ck_assert_double_eq(outcome.counted, outcome.periods);
    ck_assert_double_eq_tol(outcome.visits / TICKS, 1.0 / LONGEST_STRIDE, 0.001);
}

static const struct {
    double chance;
    int length, most_periods;
    double tolerance; /* about three standard errors: few of the rarest bursts are seen */
} lives[] = {
    {0.1, 1, 1, 0.01},
    {0.002, 1, 1, 0.3},
    {0.001, 10, 1, 0.15},
    {0.001, 200, 4, 0.03},
};

TEST_EACH(bursts_get_their_share_and_the_total_stays_whole, 2 * COUNT_OF(lives))
{
    int life = _i / 2, awake_stride = _i % 2 ? 4 : 1;
    struct outcome outcome =
        live(lives[life].chance, lives[life].length, lives[life].most_periods, awake_stride, life);
    ck_assert_double_ge(outcome.counted, outcome.periods);
    ck_assert_double_le(outcome.counted,
                        outcome.periods + LONGEST_STRIDE * lives[life].most_periods);
    ck_assert_double_eq_tol(outcome.counted_busy / outcome.busy_periods, 1, lives[life].tolerance);
}
