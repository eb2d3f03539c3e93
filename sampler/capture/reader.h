/* Gets a thread's stack by the gentlest way that works:
 *
 *   it has not run since the last look     the last stack still holds
 *   it is blocked                          copy the stack where it lies
 *   it is running                          a perf event or brief stop, answered later; or a stream
 *
 * One try to get a thread's stack is a "look", and the looks of one tick or dump are a "round".
 *
 * A reader is used from one thread, between reader_enter() and reader_leave(). That thread must
 * then exit, which releases any tracee that never stopped. See tracer.h for SIGCHLD. */
#pragma once

#include <pthread.h>

#include "sampler/capture/capture_stats.h"
#include "sampler/capture/reading.h"

enum look_result {
    LOOK_GONE,
    LOOK_UNCHANGED, /* the last reading holds */
    LOOK_READ,      /* a reading has been delivered */
    LOOK_PENDING,   /* one will be, unless the thread ends first */
    LOOK_STREAMED,  /* it is running, and its stacks come from reader_drain_stream() */
};

struct look {
    enum look_result result;
    enum thread_state state; /* STATE_RUNNING or STATE_WAITING */
    bool is_queued;          /* it is known to have no CPU; else an answer may yet say so */
};

struct reader;

/* Fails if the mode needs what is forbidden here. */
struct reader *reader_create(const struct reader_options *options, struct error *error);
void reader_destroy(struct reader *reader);
DECLARE_OWNED(reader);

/* Starts that thread, with every signal blocked, so that the caller gets the user's signals. */
bool reader_start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                         struct error *error);

void reader_enter(struct reader *reader);
void reader_leave(struct reader *reader);

/* The looks of one round stand for one instant. With STOP_ALL, ending it stops the threads. */
void reader_begin_round(struct reader *reader);
void reader_end_round(struct reader *reader);

/* `assumes_asleep` saves a read: a blocked thread that has not run is taken to be blocked still,
 * though it may have been woken and be waiting for a CPU. */
struct look reader_look(struct reader *reader, struct thread_capture *capture, bool assumes_asleep);

/* Call it after each look. If the thread has a stream, and that is due or `is_urgent`, hands over
 * its samples and gives true. The stream may end then. */
bool reader_drain_stream(struct reader *reader, struct thread_capture *capture, bool is_urgent,
                         stream_receiver *receive);

/* With `samples_faults`: hands over the thread's samples, and gives how many page faults it has had
 * since the last call. They are counted once `may_start` has been true. */
int64_t reader_drain_faults(struct reader *reader, struct thread_capture *capture, bool may_start,
                            stream_receiver *receive);

/* Says that the thread's stack is needed at each look, which a stream does not give. */
void reader_avoid_stream(struct thread_capture *capture);

/* Says that the reads cost too much. Threads that are busy in the next seconds get streams instead
 * of stops, and keep them while they stay busy. */
void reader_prefer_streams(struct reader *reader);

/* For how many periods the next round may stand, as far as this look tells. It is 1 unless the look
 * found nothing new, and INT64_MAX for a sleeper. */
int64_t reader_longest_tick(const struct thread_capture *capture, struct look look);

/* Delivers answers until `deadline`, or until `fd` is readable, and then returns true. */
bool reader_wait(struct reader *reader, int fd, int64_t deadline);

/* Delivers answers until none is expected soon, or until `deadline`. */
void reader_drain(struct reader *reader, int64_t deadline);

/* Must be called before a capture is freed, and not during a delivery. */
void reader_forget(struct reader *reader, struct thread_capture *capture);

/* Lets go of every module that has been unwound through. Not during a delivery. */
void reader_forget_modules(struct reader *reader);

const struct capture_stats *reader_stats(struct reader *reader);

/* Why perf events cannot be used, or NULL if they can. */
const char *reader_perf_refusal(const struct reader *reader);

bool reader_reaped_own_child(const struct reader *reader, int *status);
