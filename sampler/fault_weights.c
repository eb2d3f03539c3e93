#include "sampler/fault_weights.h"

#include "base/array.h"

static void count(struct fault_weights *weights, int64_t faults, struct streamed_stack stack,
                  struct labels labels, struct stack_counts *counts)
{
    if (faults <= 0)
        return;
    labels.walk_end = stack.walk_end ? stack.walk_end : WALK_NOT_CAPTURED;
    stack_counts_count_faults(counts, stack.stack, labels, faults);
    weights->counted += faults;
}

void fault_weights_share_out(struct fault_weights *weights, int64_t faults,
                             struct stream_weights *stream, struct labels labels,
                             struct stack_counts *counts)
{
    weights->unshared += faults;
    for (int64_t i = 0, samples = arrlen(stream->stacks); i < samples; i++) {
        int64_t share = weights->unshared / (samples - i);
        count(weights, share, stream->stacks[i], labels, counts);
        weights->unshared -= share;
    }
    array_clear(stream->stacks);
}

void fault_weights_flush(struct fault_weights *weights, int64_t total,
                         const struct stream_weights *stream, struct labels labels,
                         struct stack_counts *counts)
{
    count(weights, weights->unshared, stream->latest, labels, counts);
    weights->unshared = 0;
    count(weights, total - weights->counted, (struct streamed_stack){0}, labels, counts);
}
