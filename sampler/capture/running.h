/* Asks for the stacks of running threads, by stop or by perf event, and delivers the answers. */
#pragma once

#include "sampler/capture/reader_state.h"

enum request { REQUEST_FAILED, REQUEST_MADE, REQUEST_STREAMED };

/* Asks for a perf event or a stop, unless one is pending or the thread has a stream. */
enum request running_ask(struct reader *reader, struct thread_capture *capture, bool stop_is_safe);
bool running_ask_for_stop(struct reader *reader, struct thread_capture *capture);

/* These do the work of reader_end_round(), reader_wait(), reader_drain() and reader_forget(). */
void running_end_round(struct reader *reader);
bool running_wait(struct reader *reader, int fd, int64_t deadline);
void running_drain(struct reader *reader, int64_t deadline);
void running_forget(struct reader *reader, struct thread_capture *capture);
