/* The inside of a reader, shared by its parts: reader.c chooses the way, blocked.c and running.c
 * are the ways. */
#pragma once

#include "sampler/capture/cpu_migration.h"
#include "sampler/capture/perf_event_pool.h"
#include "sampler/capture/reader.h"
#include "sampler/capture/tracer.h"

enum { MOST_RETAKES = 4 };

struct reader {
    struct reader_options options;
    struct tracer *tracer;
    struct perf_event_pool events;
    struct unwinder *unwinder;
    unsigned char *buffer;            /* STACK_COPY_LIMIT bytes, mostly never touched */
    struct thread_capture **to_stop;  /* array: together, at the end of the round */
    struct thread_capture **stopping; /* array: those that the tracer was asked for */
    struct pollfd *polled;            /* array, reused */
    int64_t round, spins_from_round;
    struct cpu_migration cpu_migration;
    int64_t woke_at; /* from our last sleep */
    struct capture_stats stats;
};

/* False if the snapshot must be dropped: code that it went through has been replaced since the
 * maps were read, and there is no telling whether before or after the snapshot. */
bool reader_unwind(struct reader *reader, struct thread_capture *capture,
                   const struct snapshot *snapshot, struct walk *walk);

void reader_deliver(struct reader *reader, struct thread_capture *capture, struct reading reading);
void reader_deliver_nothing(struct reader *reader, struct thread_capture *capture, bool is_answer);

static inline bool reader_may_stop(const struct reader *reader,
                                   const struct thread_capture *capture)
{
    return reader->options.stop != STOP_NEVER && !capture->is_bystander;
}

static inline bool reader_may_retake(struct thread_capture *capture)
{
    return capture->retakes++ < MOST_RETAKES;
}

enum attempt { ATTEMPT_DONE, ATTEMPT_AGAIN, ATTEMPT_NEEDS_STOP, ATTEMPT_AWAITS_STOP };

/* `mark` was read before `place`, and is brought up to date. */
enum attempt blocked_read(struct reader *reader, struct thread_capture *capture,
                          const struct blocked_place *place, struct run_mark *mark);

/* Whether the mode allows a stop, and the thread would not notice one. */
bool blocked_may_stop(const struct reader *reader, struct thread_capture *capture,
                      const struct system_call *call);

/* Keeps the registers that a stop gave, for as long as the thread stays where it is. */
void blocked_remember(struct thread_capture *capture, const struct snapshot *snapshot,
                      const struct walk *walk);

/* Asks for a probe or a stop, unless one is pending. False if neither can be had. */
bool running_ask(struct reader *reader, struct thread_capture *capture, bool bears_stop);
bool running_ask_for_stop(struct reader *reader, struct thread_capture *capture);
