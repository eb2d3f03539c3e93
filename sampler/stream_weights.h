/* Weighs the samples of a thread's stream (see capture/stream.h).
 *
 * A stream sees only time on a CPU. The scheduler's counters tell how long the thread was running
 * or ready to between two drains, and the samples of that drain share both times evenly. Ticks
 * measure the same time, coarsely, and a thread's total must agree with them as it does for any
 * other thread. So the difference is made up a little at each drain. */
#pragma once

#include "sampler/sample_weights.h"

struct streamed_stack {
    uint32_t stack; /* an id in the clock's counts */
    enum walk_end walk_end;
};

/* Zero it to start. */
struct stream_weights {
    int64_t balance; /* periods of running by the ticks, less those that were counted */
    double measured; /* periods by the scheduler, since the last samples were counted */
    double queued;   /* the part of that in which it had no CPU */
    struct streamed_stack *stacks; /* array: the samples since then */
    struct streamed_stack latest;  /* at which it was seen running, by any means */
};

void stream_weights_clear(struct stream_weights *stream);

/* Takes over the running time that is pending in `weights`. */
void stream_weights_take_pending(struct stream_weights *stream, struct sample_weights *weights);

void stream_weights_add(struct stream_weights *stream, struct streamed_stack stack);

enum stream_moment {
    STREAM_GOES_ON,   /* with no samples, the time is kept for later ones */
    STREAM_FLUSHES,   /* the counts are being taken, so the whole balance is due */
    STREAM_HAS_ENDED, /* the thread is asleep or gone, and its sleep makes up the difference */
};

/* Counts the samples, each for whole periods. Time that is due and has no sample goes to the latest
 * stack. */
void stream_weights_share_out(struct stream_weights *stream, struct sample_weights *weights,
                              struct group_clock *clock, enum stream_moment moment);
