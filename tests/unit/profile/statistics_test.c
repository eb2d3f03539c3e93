#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "report/comparison.h"
#include "sampler/stack_counts.h"
#include "tests/harness/test.h"

/* Two-sided critical values of Student's t, from the standard tables. */
static const struct {
    double freedom, t, chance;
} critical[] = {
    {3, 3.182, 0.05}, {10, 2.228, 0.05}, {20, 2.845, 0.01}, {20, 0.687, 0.5}, {30, 3.646, 0.001}};

TEST_EACH(chances_and_errors_match_the_t_table, COUNT_OF(critical))
{
    struct estimate noisy = {critical[_i].t, 1, critical[_i].freedom}, exact = {0, 0, 1};
    ck_assert_double_eq_tol(estimate_compare(noisy, exact), critical[_i].chance,
                            critical[_i].chance / 200);
    if (critical[_i].chance == 0.05)
        ck_assert_double_eq_tol(estimate_error(noisy), critical[_i].t, 0.006);
}

TEST(holm_stops_at_the_first_chance_that_is_too_large)
{
    bool marks[5];
    statistics_mark_significant((const double[]){0.04, 0.012, NAN, 0.016, 0.03}, 5, marks);
    ck_assert(!marks[0] && marks[1] && !marks[2] && marks[3] && !marks[4]);
}

enum { FUNCTIONS = 4, THREADS = 16, TICKS = 990, RUNS = 300 };

static const double usual[FUNCTIONS] = {0.5, 0.3, 0.15, 0.05},
                    changed[FUNCTIONS] = {0.2, 0.6, 0.15, 0.05};

/* All threads go through the same phases, each lasting five ticks on average. The sampler's own
 * stack_counts divides the ticks into blocks. Every function recurses once. */
static struct stack_counts *simulate(const double *truth, int ticks, int64_t period,
                                     uint64_t *random)
{
    struct stack_counts *counts = stack_counts_create(period);
    uint32_t stacks[FUNCTIONS], phase = 0;
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint32_t location = profile_add_named_location(
            counts->profile, 0, profile_add_bytes(counts->profile, &"abcd"[i], 1));
        stacks[i] = profile_add_stack(counts->profile, (uint32_t[]){location, location}, 2);
        profile_add_sample(
            counts->profile,
            (struct profile_sample){stacks[i], {.block = 1}, 0, 0, 0}); /* fixes their order */
    }
    for (int tick = 0; tick < ticks; tick++) {
        if (tick == 0 || random_fraction(random) < 0.2) {
            double draw = random_fraction(random);
            for (phase = 0; phase + 1 < FUNCTIONS && draw >= truth[phase]; phase++)
                draw -= truth[phase];
        }
        stack_counts_advance(counts, 1, 0);
        stack_counts_count(
            counts, (struct counted_time){stacks[phase], .ticks = THREADS, .periods = THREADS});
    }
    return counts;
}

static struct view *view_of(const struct stack_counts *counts)
{
    struct error error;
    return view_create(counts->profile, &(struct view_options){0}, &error);
}

TEST(intervals_cover_the_truth_when_threads_move_in_step)
{
    uint64_t random = 1;
    int covered[FUNCTIONS] = {0}, all = 0;
    for (int run = 0; run < RUNS; run++) {
        OWNED(stack_counts) *counts = simulate(usual, TICKS, 10 * MILLISECOND, &random);
        OWNED(view) *view = view_of(counts);
        struct blocks blocks = blocks_of(counts->profile);
        SCOPED(array_free) struct frame_share *shares = shares_of_frames(view, &blocks);
        for (int i = 0; i < FUNCTIONS; i++)
            covered[i] += fabs(shares[i].total.value - usual[i]) <= estimate_error(shares[i].total);
    }
    for (int i = 0; i < FUNCTIONS; i++)
        all += covered[i];
    ck_assert_int_ge(all, 0.9 * RUNS * FUNCTIONS);
    ck_assert_int_lt(all, 0.99 * RUNS * FUNCTIONS);
}

/* Every other pair differs in length and rate. */
static int count_alarms(const double *before, const double *after)
{
    uint64_t random = 2;
    int alarms = 0;
    for (int run = 0; run < RUNS; run++) {
        OWNED(stack_counts) *first = simulate(before, TICKS, 10 * MILLISECOND, &random);
        OWNED(stack_counts) *second = run % 2 ? simulate(after, 3 * TICKS, MILLISECOND, &random)
                                              : simulate(after, TICKS, 10 * MILLISECOND, &random);
        OWNED(view) *first_view = view_of(first);
        OWNED(view) *second_view = view_of(second);
        SCOPED(comparison_clear)
        struct comparison comparison = comparison_of(first_view, second_view);
        alarms += comparison.changes[0].is_significant; /* those come first */
    }
    return alarms;
}

TEST(comparisons_seldom_raise_a_false_alarm_and_find_a_real_change)
{
    ck_assert_int_le(count_alarms(usual, usual), RUNS / 10);
    ck_assert_int_ge(count_alarms(usual, changed), RUNS * 0.8);
}

enum { MOST_RUNS = 5, TRIALS = 400 };

/* The machine moves each run's first two shares by up to 15 points, one against the other. */
static struct stack_counts *simulate_drift(const double *truth, uint64_t *random)
{
    double drift = 0.15 * (random_fraction(random) - random_fraction(random));
    const double shares[FUNCTIONS] = {truth[0] + drift, truth[1] - drift, truth[2], truth[3]};
    struct stack_counts *counts = stack_counts_create(MILLISECOND);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint32_t location = profile_add_named_location(
            counts->profile, 0, profile_add_bytes(counts->profile, &"abcd"[i], 1));
        uint32_t stack = profile_add_stack(counts->profile, &location, 1);
        for (uint32_t block = 1; block <= 20; block++) {
            double ticks = 100 * shares[i] * (0.8 + 0.4 * random_fraction(random));
            profile_add_sample(
                counts->profile,
                (struct profile_sample){stack, {.block = block}, 1, ticks * MILLISECOND, 0});
        }
    }
    return counts;
}

static int count_alarms_between_runs(const double *after, size_t before_runs, size_t after_runs)
{
    uint64_t random = 3;
    int alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct stack_counts *counts[2 * MOST_RUNS];
        struct view *views[2 * MOST_RUNS];
        for (size_t i = 0; i < before_runs + after_runs; i++) {
            counts[i] = simulate_drift(i < before_runs ? usual : after, &random);
            views[i] = view_of(counts[i]);
        }
        const struct view *const *all = (const struct view *const *)views;
        SCOPED(comparison_clear)
        struct comparison comparison =
            comparison_of_runs((struct view_runs){all, before_runs},
                               (struct view_runs){all + before_runs, after_runs});
        alarms += comparison.changes[0].is_significant;
        for (size_t i = 0; i < before_runs + after_runs; i++) {
            view_destroy(views[i]);
            stack_counts_destroy(counts[i]);
        }
    }
    return alarms;
}

TEST(drift_between_runs_fools_one_run_a_side_but_not_several)
{
    ck_assert_int_ge(count_alarms_between_runs(usual, 1, 1), TRIALS / 2);
    ck_assert_int_le(count_alarms_between_runs(usual, 1, 5), TRIALS / 20);
    ck_assert_int_le(count_alarms_between_runs(usual, 2, 2), TRIALS / 20);
    ck_assert_int_le(count_alarms_between_runs(usual, 5, 5), TRIALS / 20);
    ck_assert_int_ge(count_alarms_between_runs(changed, 5, 5), TRIALS * 0.95);
}

TEST(runs_that_agree_by_luck_are_no_surer_than_their_samples)
{
    struct run_shares sides[2] = {0};
    for (int run = 0; run < 3; run++) {
        run_shares_add(&sides[0], 0.10, 0.0004);
        run_shares_add(&sides[1], 0.10 + 2.776 * 0.02 * sqrt(2.0 / 3), 0.0004);
    }
    ck_assert_double_eq_tol(run_shares_spread(sides), 0.02, 1e-9);
    ck_assert_double_eq_tol(run_shares_compare(sides), 0.05, 0.0005); /* t with 4 degrees */
}
