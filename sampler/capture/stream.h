/* A stream is a perf event that runs free on one busy thread, and whose ring is emptied now and
 * then. That costs far less than asking for each sample and awaiting it.
 *
 * Only threads that mostly run get one. A dump needs its stack at once, and a thread that runs in
 * short bursts may exit before it has used one interval of CPU time; those are asked.
 *
 * STOP_RUNNING prefers stops, because a stack that a stream cut cannot be retaken. It starts
 * streams only when the budget runs short. */
#pragma once

#include "sampler/capture/reader_state.h"

/* Notes what a look found, which decides whether the thread should have a stream. */
void stream_note_look(const struct reader *reader, struct thread_capture *capture, bool is_running,
                      struct run_mark mark);

/* For a running thread that is to be read by perf events: whether it has a stream, or gets one. */
bool stream_covers(struct reader *reader, struct thread_capture *capture);

/* Unwinds a sample that has waited in a ring. */
void stream_hand_over(struct reader *reader, struct thread_capture *capture,
                      const struct perf_sample *sample, stream_receiver *receive);

/* The thread gives up its stream at the next drain, and gets none for a few seconds. */
void stream_bar(struct thread_capture *capture);

/* See reader_drain_stream(). */
bool stream_drain(struct reader *reader, struct thread_capture *capture, bool is_urgent,
                  stream_receiver *receive);

/* The most periods that a tick may stand for, lest the ring overflow. */
int64_t stream_longest_tick(const struct thread_capture *capture);

void stream_end(struct reader *reader, struct thread_capture *capture);
