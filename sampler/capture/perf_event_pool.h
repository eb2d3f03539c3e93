/* The perf probes of all subjects. Each locks 132 KiB of memory, so idle ones are closed. */
#pragma once

#include <poll.h>

#include "sampler/capture/perf_event.h"
#include "sampler/capture/thread_capture.h"

struct probe_pool {
    struct perf_probe *anchor; /* NULL if probes cannot be used */
    struct error obstacle;     /* why not */
    struct subject **subjects; /* array: those that have a probe */
};

void probe_pool_open(struct probe_pool *pool);
void probe_pool_close(struct probe_pool *pool);

/* Makes the subject PENDING_PROBE, if it can. */
bool probe_pool_arm(struct probe_pool *pool, struct subject *subject);

/* Closes the subject's probe, if it has one, armed or not. */
void probe_pool_remove(struct probe_pool *pool, struct subject *subject);

void probe_pool_trim(struct probe_pool *pool);
