/* Weighs the samples of a thread's stream (see capture/stream.h).
 *
 * A stream sees only time on a CPU. Ticks still tell how long the thread was running or ready to,
 * and that time is shared evenly among the samples that came meanwhile. So a thread's total, and
 * its split between running and waiting, are the same however it is read. */
#pragma once

#include "sampler/sample_weights.h"

struct streamed_stack {
    uint32_t stack; /* an id in the clock's counts */
    enum walk_end walk_end;
};

/* Zero it to start. */
struct stream_weights {
    int64_t periods;               /* of running time that no sample has got yet */
    struct streamed_stack *stacks; /* array: the samples that have got none yet */
    struct streamed_stack latest;  /* at which it was seen running, by any means */
};

void stream_weights_clear(struct stream_weights *stream);

/* Takes over the running time that is pending in `weights`. */
void stream_weights_take_pending(struct stream_weights *stream, struct sample_weights *weights);

void stream_weights_add(struct stream_weights *stream, struct streamed_stack stack);

/* Counts the samples, each for whole periods. If there are none, the time is kept for later ones;
 * or, with `is_final`, goes to the latest stack. */
void stream_weights_share_out(struct stream_weights *stream, const struct sample_weights *weights,
                              struct group_clock *clock, bool is_final);
