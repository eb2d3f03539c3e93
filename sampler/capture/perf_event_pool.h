/* The perf events of all threads. Each locks 132 KiB of memory, so idle ones are closed. */
#pragma once

#include <poll.h>

#include "sampler/capture/perf_event.h"
#include "sampler/capture/thread_capture.h"

struct perf_event_pool {
    struct perf_event *anchor;        /* NULL if perf events cannot be used */
    struct error refusal;             /* why not */
    struct thread_capture **captures; /* array: those that have a perf event */
};

void perf_event_pool_open(struct perf_event_pool *pool);
void perf_event_pool_close(struct perf_event_pool *pool);

/* Makes the thread PENDING_PERF, if it can. */
bool perf_event_pool_arm(struct perf_event_pool *pool, struct thread_capture *capture);

/* Closes the thread's perf event, if it has one, armed or not. */
void perf_event_pool_remove(struct perf_event_pool *pool, struct thread_capture *capture);

void perf_event_pool_trim(struct perf_event_pool *pool);
