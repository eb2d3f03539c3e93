/* When to sample, and how much time each tick stands for.
 *
 * Time is cut into periods. A tick falls at a random moment in its period, so that no periodic
 * program can keep step with it. To stay within the budget, one tick may take several periods. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker {
    int64_t period, start;
    int64_t last_period; /* the number of periods in the run */
    double budget;       /* a share of one core */

    int64_t next_period;  /* the first that no tick has stood for */
    int64_t stride;       /* how many the next tick takes */
    int64_t least_stride; /* set by the caller, when it needs no more ticks than that gives */
    bool is_over_budget;  /* the budget made the stride longer still */
    int64_t due;          /* when that is */
    uint64_t random;
    double allowance, mean_cost; /* in CPU time */

    int64_t ticks;
    int64_t missed_ticks;    /* fell due while we were late */
    int64_t lost_time;       /* in gaps too long for the next tick to stand for */
    int64_t skipped_periods; /* left out to keep to the budget */
    int64_t spared_periods;  /* left out for `least_stride` */
};

/* A `duration` of 0 is no limit. */
struct ticker ticker_start(int64_t period, int64_t duration, double budget, int64_t now,
                           uint64_t seed);

static inline bool ticker_is_over(const struct ticker *ticker)
{
    return ticker->next_period >= ticker->last_period;
}

/* Takes the tick that was due, and gives the number of periods that it stands for. */
int64_t ticker_tick(struct ticker *ticker, int64_t now);

/* Passes over the whole periods before `now`, so that no tick stands for them. */
void ticker_skip(struct ticker *ticker, int64_t now);

/* If the next tick is too late to stand for the gap before it, counts that as lost at once. */
void ticker_count_gap_as_lost(struct ticker *ticker, int64_t now);

/* Sets `due`, given the CPU time used since the last call. */
void ticker_plan(struct ticker *ticker, int64_t cost);

/* Makes the calling thread wake on time even when the target has its CPU. Otherwise it would wake
 * when the target sleeps, and see little of the target's work. */
void ticker_raise_priority(void);
