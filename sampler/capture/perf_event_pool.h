/* The perf events of all threads. Their rings count against the limit on locked memory, so idle
 * events are closed, and rings are made smaller when the limit is met. */
#pragma once

#include <poll.h>

#include "sampler/capture/perf_event.h"
#include "sampler/capture/thread_capture.h"

struct perf_event_pool {
    struct perf_event *anchor;        /* NULL if perf events cannot be used */
    struct perf_event_kind kind;      /* set by the caller */
    struct error refusal;             /* why not */
    struct thread_capture **captures; /* array: those that have an event to arm */
    size_t ring_size;                 /* of such events */
    size_t streams, stream_room;      /* how many there are, and the bytes left for more */
    int64_t shrunk_at, no_streams_until;
    bool has_refused_stream; /* for want of room */
    int64_t unmapped_rings;  /* times that even the smallest was refused */
};

void perf_event_pool_open(struct perf_event_pool *pool);
void perf_event_pool_close(struct perf_event_pool *pool);

/* Makes the thread PENDING_PERF, if it can. */
bool perf_event_pool_arm(struct perf_event_pool *pool, struct thread_capture *capture);

/* Closes the thread's event, if it has one, armed or not. */
void perf_event_pool_remove(struct perf_event_pool *pool, struct thread_capture *capture);

void perf_event_pool_trim(struct perf_event_pool *pool);

/* An event with a ring for several whole samples; or NULL if there is no room for one. */
struct perf_event *perf_event_pool_open_stream(struct perf_event_pool *pool,
                                               struct thread_capture *capture);
void perf_event_pool_close_stream(struct perf_event_pool *pool, struct thread_capture *capture,
                                  struct perf_event *event);
