#include "sampler/stream_weights.h"

#include "base/array.h"
#include "base/random.h"

void stream_weights_clear(struct stream_weights *stream)
{
    arrfree(stream->stacks);
}

void stream_weights_take_pending(struct stream_weights *stream, struct sample_weights *weights)
{
    stream->periods += weights->pending_running.periods;
    weights->pending_running = (struct weight){0};
}

void stream_weights_add(struct stream_weights *stream, struct streamed_stack stack)
{
    arrput(stream->stacks, stream->latest = stack);
}

void stream_weights_share_out(struct stream_weights *stream, const struct sample_weights *weights,
                              struct group_clock *clock, bool is_final)
{
    if (!arrlenu(stream->stacks) && is_final && stream->periods)
        arrput(stream->stacks, stream->latest);
    int64_t count = arrlen(stream->stacks), given = 0;
    if (!count)
        return;
    /* Rounding from a random offset gives every sample the same weight on average. */
    int64_t offset = (int64_t)(random_next(&clock->random) % (uint64_t)count);
    struct sample_weights one = *weights;
    for (int64_t i = 0; i < count; i++) {
        int64_t so_far = ((i + 1) * stream->periods + offset) / count;
        one.stack = stream->stacks[i].stack;
        one.walk_end = stream->stacks[i].walk_end;
        one.pending_running = (struct weight){1, so_far - given};
        sample_weights_flush(&one, clock, STATE_RUNNING);
        given = so_far;
    }
    stream->periods = 0;
    array_clear(stream->stacks);
}
