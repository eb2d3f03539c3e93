/* The state and steps that reading blocked threads and reading running ones share. */
#pragma once

#include "sampler/capture/capture_stats.h"
#include "sampler/capture/cpu_migration.h"
#include "sampler/capture/perf_event_pool.h"
#include "sampler/capture/reading.h"
#include "sampler/capture/stop_policy.h"
#include "sampler/capture/tracer.h"
#include "target/live/kernel_symbols.h"

enum { MOST_RETAKES = 4 };

struct reader {
    struct reader_options options;
    struct tracer *tracer;
    struct perf_event_pool events;
    struct unwinder *unwinder;
    struct kernel_symbols kernel_symbols;
    unsigned char *buffer;              /* STACK_COPY_LIMIT bytes, mostly never touched */
    struct python_frame *python_frames; /* see language_capture.c; NULL until it is needed */
    struct thread_capture **to_stop;    /* array: together, at the end of the round */
    struct thread_capture **stopping;   /* array: those that the tracer was asked for */
    struct pollfd *polled;              /* array, reused */
    int64_t round, spins_from_round;
    struct cpu_migration cpu_migration;
    uint64_t random;
    int64_t woke_at; /* from our last sleep */
    int64_t prefers_streams_until;
    struct capture_stats stats;
};

/* False if the snapshot must be dropped: code that it went through has been replaced since the
 * maps were read, and there is no telling whether before or after the snapshot. `proof` is NULL
 * unless it was taken while the thread was still. */
bool reader_state_unwind(struct reader *reader, struct thread_capture *capture,
                         const struct snapshot *snapshot, const struct code_proof *proof,
                         struct walk *walk);

/* Fills `stack` and gives it, or gives NULL if the sample has no kernel frames. */
const struct kernel_stack *reader_state_name_kernel(const struct reader *reader,
                                                    const struct perf_sample *sample,
                                                    struct kernel_stack *stack);

void reader_state_deliver(struct reader *reader, struct thread_capture *capture,
                          struct reading reading);
void reader_state_deliver_nothing(struct reader *reader, struct thread_capture *capture,
                                  bool is_answer);

/* For a thread that could not be stopped. A blockage has a warning of its own. */
void reader_state_count_refusal(struct reader *reader, const struct thread_capture *capture);

static inline bool reader_state_spares(const struct reader *reader,
                                       const struct thread_capture *capture)
{
    return reader->options.spares_init &&
           (capture->leader == 1 || strcmp(capture->stat.name, "stacktap") == 0 ||
            strcmp(capture->stat.name, READER_TICK_THREAD_NAME) == 0);
}

static inline bool reader_state_may_stop(const struct reader *reader,
                                         const struct thread_capture *capture)
{
    return reader->options.stop != STOP_NEVER && !capture->must_not_stop &&
           !reader_state_spares(reader, capture) && address_space_allows_stops(capture->space) &&
           tracer_can_match_priority(reader->tracer, capture->stat.priority);
}

/* A running thread may enter a call at any moment. `--stop all` accepts that. */
static inline bool reader_state_fears_for_call(const struct reader *reader,
                                               const struct thread_capture *capture)
{
    return capture->makes_fragile_calls && reader->options.stop == STOP_RUNNING;
}

static inline bool reader_state_may_retake(struct thread_capture *capture)
{
    return capture->retakes++ < MOST_RETAKES;
}
