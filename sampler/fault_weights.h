/* Shares one thread's page faults among their samples, so that the total is the kernel's. */
#pragma once

#include "sampler/stream_weights.h"

/* Zero it to start. */
struct fault_weights {
    int64_t unshared; /* faults that the event has counted since the last sample */
    int64_t counted;  /* of all in the thread's life, those in the profile or from before it */
};

/* Counts `faults` more under the samples in `stream`. With none, they wait for the next. */
void fault_weights_share_out(struct fault_weights *weights, int64_t faults,
                             struct stream_weights *stream, struct labels labels,
                             struct stack_counts *counts);

/* Counts the faults that have no sample. `total` is the thread's own counter, which also has those
 * that no sample stands for: before the event began, while its ring was full, or as mmap() fills
 * pages ahead. They get no stack. */
void fault_weights_flush(struct fault_weights *weights, int64_t total,
                         const struct stream_weights *stream, struct labels labels,
                         struct stack_counts *counts);
