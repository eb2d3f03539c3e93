#include "sampler/ticker.h"

#include <math.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/duration.h"
#include "base/random.h"
#include "base/scheduling.h"

/* After a longer delay than this, what we see says nothing of the time that we missed. */
#define LONG_GAP (100 * MILLISECOND)

/* Unused budget is saved for this long, so that one slow tick does not lower the rate. */
#define SAVING_TIME (250 * MILLISECOND)

#define BUDGET_MARGIN 0.9
#define SHORT_SLICE (100 * MICROSECOND)

/* The mean cost is over about this many ticks, and an overrun of the budget is made up over as
 * many. */
enum { SMOOTHING_TICKS = 8 };

static void draw_moment(struct ticker *ticker)
{
    ticker->stride = MAX(1, MIN(ticker->stride, ticker->last_period - ticker->next_period));
    double offset = random_fraction(&ticker->random) * (double)(ticker->stride * ticker->period);
    ticker->due = ticker->start + ticker->next_period * ticker->period + (int64_t)offset;
}

struct ticker ticker_start(int64_t period, int64_t duration, double budget, int64_t now,
                           uint64_t seed)
{
    struct ticker ticker = {
        .period = period,
        .start = now,
        .last_period = duration ? MAX(1, (duration + period / 2) / period) : INT64_MAX,
        .budget = budget * BUDGET_MARGIN,
        .random = seed,
        .allowance = budget * BUDGET_MARGIN * SAVING_TIME,
    };
    draw_moment(&ticker);
    return ticker;
}

int64_t ticker_tick(struct ticker *ticker, int64_t now)
{
    int64_t stride = ticker->stride, lateness = MAX(0, now - ticker->due);
    int64_t missed = MIN(lateness / (stride * ticker->period) * stride,
                         ticker->last_period - ticker->next_period - stride);
    ticker->ticks++;
    ticker->missed_ticks += missed / stride;
    *(ticker->is_over_budget ? &ticker->skipped_periods : &ticker->spared_periods) +=
        stride - 1 + missed - missed / stride;
    ticker->next_period += stride + missed;
    if (lateness <= LONG_GAP)
        return stride + missed;
    ticker->lost_time += missed * ticker->period;
    return stride;
}

void ticker_skip(struct ticker *ticker, int64_t now)
{
    int64_t current = MIN((now - ticker->start) / ticker->period, ticker->last_period);
    if (current <= ticker->next_period)
        return;
    ticker->next_period = current;
    draw_moment(ticker);
}

void ticker_count_gap_as_lost(struct ticker *ticker, int64_t now)
{
    if (now - ticker->due <= LONG_GAP)
        return;
    int64_t before = ticker->next_period;
    ticker_skip(ticker, now);
    ticker->missed_ticks += ticker->next_period - before;
    ticker->lost_time += (ticker->next_period - before) * ticker->period;
}

void ticker_plan(struct ticker *ticker, int64_t cost)
{
    double income = ticker->budget * (double)ticker->period;
    ticker->mean_cost += ((double)cost - ticker->mean_cost) / SMOOTHING_TICKS;
    ticker->allowance = fmin(ticker->allowance + income * (double)ticker->stride - (double)cost,
                             ticker->budget * SAVING_TIME);
    double wanted = ticker->mean_cost - ticker->allowance / SMOOTHING_TICKS;
    int64_t affordable = (int64_t)fmax(1, ceil(wanted / income));
    /* The last samples of a stream are read at the last tick, so that must come at the end. */
    int64_t least = MIN(ticker->least_stride, (ticker->last_period - ticker->next_period) / 2);
    ticker->is_over_budget = affordable > MAX(1, least);
    ticker->stride = MAX(affordable, least);
    draw_moment(ticker);
}

void ticker_raise_priority(void)
{
    if (scheduling_set(0, (struct scheduling){.policy = SCHED_FIFO, .priority = 1}))
        return;
    /* Both are needed: no slack to wake us on time, and a short slice to let us preempt. */
    prctl(PR_SET_TIMERSLACK, 1);
    struct scheduling request = {
        .policy = SCHED_OTHER,
        .nice = getpriority(PRIO_PROCESS, 0),
        .runtime = SHORT_SLICE,
    };
    scheduling_set(0, request);
}
