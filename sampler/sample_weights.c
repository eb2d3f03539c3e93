#include "sampler/sample_weights.h"

#include <math.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/random.h"

/* A thread that has woken once may well wake again: it is watched closely for this long. */
#define WATCHED_TIME (3 * SECOND)

static struct weight sum(struct weight first, struct weight second)
{
    return (struct weight){first.ticks + second.ticks, first.periods + second.periods};
}

static struct weight times(struct weight weight, int64_t factor)
{
    return (struct weight){weight.ticks * factor, weight.periods * factor};
}

struct sample_weights sample_weights_open(const struct group_clock *clock, pid_t pid, pid_t tid)
{
    return (struct sample_weights){
        .pid = pid,
        .tid = tid,
        .walk_end = WALK_NOT_RECORDED,
        .assigned = sum(clock->elapsed, times(clock->tick, -1)),
        .counted = clock->elapsed.periods - clock->tick.periods,
        .idle_since = clock->elapsed.ticks,
    };
}

void sample_weights_note_asleep(struct sample_weights *weights, const struct group_clock *clock)
{
    weights->seen_asleep = sum(clock->elapsed, times(clock->tick, -1));
}

struct labels sample_weights_labels(const struct sample_weights *weights,
                                    const struct group_clock *clock, enum thread_state state)
{
    struct labels labels = {
        .pid = weights->pid,
        .tid = weights->tid,
        .thread = profile_add_string(clock->counts->profile, weights->name),
        .state = state,
        .process =
            *weights->process ? profile_add_string(clock->counts->profile, weights->process) : 0,
        .walk_end = weights->walk_end ? weights->walk_end : WALK_NOT_CAPTURED,
    };
    if (state == STATE_WAITING)
        labels.wait = weights->wait ? weights->wait : WAIT_UNKNOWN;
    return labels;
}

static void count(struct sample_weights *weights, struct group_clock *clock,
                  enum thread_state state, struct weight weight)
{
    struct counted_time time = {weights->stack, sample_weights_labels(weights, clock, state),
                                MAX(weight.ticks, 0), weights->counted, weight.periods};
    weights->counted += weight.periods;
    if (state == STATE_WAITING && weights->futex)
        lock_blame_count(weights->locks, weights->futex, time);
    else
        stack_counts_count(clock->counts, time);
}

void sample_weights_note_queued(struct sample_weights *weights)
{
    struct weight *pending = weights->pending;
    pending[STATE_QUEUED] = sum(pending[STATE_QUEUED], pending[STATE_RUNNING]);
    pending[STATE_RUNNING] = (struct weight){0};
}

static void flush_state(struct sample_weights *weights, struct group_clock *clock,
                        enum thread_state state)
{
    if (weights->pending[state].periods > 0)
        count(weights, clock, state, weights->pending[state]);
    weights->pending[state] = (struct weight){0};
}

void sample_weights_flush(struct sample_weights *weights, struct group_clock *clock,
                          enum thread_state state)
{
    flush_state(weights, clock, state);
    if (state == STATE_RUNNING)
        flush_state(weights, clock, STATE_QUEUED);
}

void sample_weights_catch_up(struct sample_weights *weights, struct group_clock *clock,
                             struct weight until)
{
    struct weight due = sum(until, times(weights->assigned, -1));
    if (due.periods <= 0)
        return;
    count(weights, clock, STATE_WAITING, due);
    weights->assigned = until;
}

void sample_weights_visited(struct sample_weights *weights, const struct sample_weights *before,
                            struct group_clock *clock, struct look look)
{
    if (look.result == LOOK_UNCHANGED && look.state == STATE_WAITING) {
        sample_weights_catch_up(weights, clock, clock->elapsed);
        return;
    }
    struct weight share = times(clock->tick, weights->stride);
    struct sample_weights asleep = *before;
    if (sample_weights_is_new(weights)) {
        if (look.state == STATE_RUNNING)
            sample_weights_catch_up(&asleep, clock, weights->seen_asleep);
        share = sum(clock->elapsed, times(asleep.assigned, -1));
    } else if (weights->stride > 1) {
        sample_weights_catch_up(&asleep, clock, sum(clock->elapsed, times(share, -1)));
    }
    weights->assigned = asleep.assigned;
    weights->counted += asleep.counted - before->counted;
    if (look.result == LOOK_GONE)
        return;
    weights->assigned = sum(weights->assigned, share);
    struct weight *pending = &weights->pending[look.is_queued ? STATE_QUEUED : look.state];
    *pending = sum(*pending, share);
    weights->has_woken = before->walk_end != WALK_NOT_RECORDED || look.state == STATE_RUNNING;
    weights->idle_since = clock->elapsed.ticks;
}

int64_t sample_weights_plan_visit(struct sample_weights *weights, struct group_clock *clock,
                                  int64_t longest_stride)
{
    int64_t idle = clock->elapsed.ticks - weights->idle_since;
    if (weights->has_woken)
        idle = MAX(idle - WATCHED_TIME / (clock->counts->profile->period * clock->tick.periods),
                   MIN(idle, clock->awake_stride));
    weights->stride = MAX(1, MIN(idle, longest_stride));
    if (weights->stride == 1)
        return clock->elapsed.ticks + 1;
    /* Geometric, so that every tick has the same chance whatever came before. */
    double gap = log1p(-random_fraction(&clock->random)) / log1p(-1.0 / (double)weights->stride);
    return clock->elapsed.ticks + 1 + (int64_t)gap;
}

void sample_weights_expect_visit(struct sample_weights *weights, struct group_clock *clock)
{
    if (sample_weights_is_new(weights))
        return;
    sample_weights_catch_up(weights, clock, clock->elapsed);
    weights->stride = 1;
}
