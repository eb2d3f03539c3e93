/* The ticker, on a simulated clock. */
#include "sampler/ticker.h"

#include "base/duration.h"
#include "base/random.h"
#include "tests/harness/test.h"

TEST_EACH(every_period_is_stood_for_or_reported_as_lost, 5)
{
    uint64_t random = _i + 1;
    struct ticker ticker = ticker_start(MILLISECOND, 20 * SECOND, 0.1, 0, _i);
    int64_t now = 0, periods = 0;
    while (!ticker_is_over(&ticker)) {
        double luck = random_fraction(&random);
        int64_t delay = luck < 0.002 ? 300 * MILLISECOND : luck < 0.05 ? 7 * MILLISECOND : 0;
        now = (now > ticker.due ? now : ticker.due) + delay;
        periods += ticker_tick(&ticker, now);
        ticker_plan(&ticker, (int64_t)(random_fraction(&random) * _i * 200 * MICROSECOND));
    }
    ck_assert_int_gt(ticker.lost_time, 0);
    ck_assert_int_eq(periods * MILLISECOND + ticker.lost_time, 20 * SECOND);
    ck_assert_int_eq(ticker.ticks + ticker.missed_ticks + ticker.skipped_periods, 20000);
}

TEST(a_short_delay_is_made_up_for_and_a_long_one_is_lost)
{
    struct ticker ticker = ticker_start(10 * MILLISECOND, 0, 1, 0, 1);
    ck_assert_int_eq(ticker_tick(&ticker, ticker.due + 35 * MILLISECOND), 4);
    ck_assert_int_eq(ticker.missed_ticks, 3);
    ck_assert_int_eq(ticker.lost_time, 0);
    ticker_plan(&ticker, 0);
    ck_assert_int_eq(ticker_tick(&ticker, ticker.due + 2 * SECOND), 1);
    ck_assert_int_eq(ticker.lost_time, 2 * SECOND);
}

/* Ticks cost 20 times more in one quarter of each second, so fewer are taken there. */
TEST_EACH(the_budget_holds_and_a_costly_phase_keeps_its_share, 3)
{
    double budget = (const double[]){0.01, 0.05, 0.2}[_i];
    struct ticker ticker = ticker_start(MILLISECOND, 300 * SECOND, budget, 0, _i);
    double spent = 0, costly_periods = 0;
    while (!ticker_is_over(&ticker)) {
        bool is_costly = ticker.due % SECOND < SECOND / 4;
        int64_t cost = (is_costly ? 2000 : 100) * MICROSECOND;
        costly_periods += (double)(ticker_tick(&ticker, ticker.due) * is_costly);
        spent += (double)cost;
        ticker_plan(&ticker, cost);
    }
    ck_assert_double_le(spent / (300 * SECOND), budget);
    ck_assert_double_ge(spent / (300 * SECOND), budget / 2);
    ck_assert_double_eq_tol(costly_periods / 300000, 0.25, 0.02);
}

TEST(ticks_fall_evenly_within_their_periods)
{
    struct ticker ticker = ticker_start(MILLISECOND, 10 * SECOND, 1, 0, 1);
    int tenths[10] = {0};
    for (; !ticker_is_over(&ticker); ticker_plan(&ticker, 0)) {
        tenths[ticker.due % MILLISECOND * 10 / MILLISECOND]++;
        ticker_tick(&ticker, ticker.due);
    }
    for (int i = 0; i < 10; i++)
        ck_assert_double_eq_tol(tenths[i], 1000, 120);
}
