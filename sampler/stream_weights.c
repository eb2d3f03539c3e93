#include "sampler/stream_weights.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/random.h"

/* The difference from the ticks is made up over about this many drains. */
enum { CORRECTING_DRAINS = 8 };

void stream_weights_clear(struct stream_weights *stream)
{
    arrfree(stream->stacks);
}

void stream_weights_take_pending(struct stream_weights *stream, struct sample_weights *weights)
{
    stream->balance += weights->pending[STATE_RUNNING].periods;
    weights->pending[STATE_RUNNING] = (struct weight){0};
}

void stream_weights_add(struct stream_weights *stream, struct streamed_stack stack)
{
    arrput(stream->stacks, stream->latest = stack);
}

static int64_t periods_due(const struct stream_weights *stream, struct group_clock *clock,
                           enum stream_moment moment)
{
    if (moment == STREAM_FLUSHES || (moment == STREAM_HAS_ENDED && !arrlenu(stream->stacks)))
        return MAX(0, stream->balance);
    /* A thread that has exited has no counters, but each sample took about a period. */
    double measured = moment == STREAM_HAS_ENDED
                          ? MAX(stream->measured, (double)arrlenu(stream->stacks))
                          : stream->measured;
    double due = measured + ((double)stream->balance - measured) / CORRECTING_DRAINS;
    /* The ticks can be behind by less than one tick. What is counted cannot be taken back. */
    due = MIN(due, (double)(stream->balance + MAX(0, clock->tick.periods - 1)));
    return (int64_t)(MAX(0, due) + random_fraction(&clock->random));
}

void stream_weights_share_out(struct stream_weights *stream, struct sample_weights *weights,
                              struct group_clock *clock, enum stream_moment moment)
{
    if (!arrlenu(stream->stacks) && moment == STREAM_GOES_ON)
        return;
    int64_t due = periods_due(stream, clock, moment), given = 0;
    if (!arrlenu(stream->stacks))
        arrput(stream->stacks, stream->latest);
    /* Rounding from a random offset gives every sample the same weight on average. */
    int64_t count = arrlen(stream->stacks);
    int64_t offset = (int64_t)(random_fraction(&clock->random) * (double)count);
    double queued_share = stream->measured > 0 ? stream->queued / stream->measured : 0;
    double queued_due = random_fraction(&clock->random);
    struct sample_weights one = *weights;
    for (int64_t i = 0; i < count; i++) {
        int64_t so_far = ((i + 1) * due + offset) / count;
        one.stack = stream->stacks[i].stack;
        one.walk_end = stream->stacks[i].walk_end;
        queued_due += queued_share * (double)(so_far - given);
        int64_t queued = MIN((int64_t)queued_due, so_far - given),
                running = so_far - given - queued;
        queued_due -= (double)queued;
        one.pending[STATE_QUEUED] = (struct weight){!running, queued};
        one.pending[STATE_RUNNING] = (struct weight){1, running};
        sample_weights_flush(&one, clock, STATE_RUNNING);
        given = so_far;
    }
    weights->counted = one.counted;
    stream->balance -= due;
    if (moment == STREAM_HAS_ENDED) {
        weights->assigned.periods -= stream->balance;
        stream->balance = 0;
    }
    stream->measured = stream->queued = 0;
    array_clear(stream->stacks);
}
