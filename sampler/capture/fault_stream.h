/* A perf event on one thread's page faults. It counts them all and samples one in so many, which is
 * chosen anew at each drain so that the samples come at a steady rate. */
#pragma once

#include "sampler/capture/reader_state.h"

/* These do the work of reader_drain_faults() and of reader_forget(). */
int64_t fault_stream_drain(struct reader *reader, struct thread_capture *capture, bool may_start,
                           stream_receiver *receive);
void fault_stream_end(struct reader *reader, struct thread_capture *capture);
