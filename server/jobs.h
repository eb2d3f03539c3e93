/* The requests that wait for a worker, or for a worker's response. */
#pragma once

#include "server/connections.h"
#include "server/request_worker.h"

/* Each queue has its own workers, so that a slow flame graph delays no timeline and no scrape. */
enum job_queue { QUEUE_QUICK, QUEUE_HEAVY, QUEUE_SCRAPE, QUEUE_METRICS, QUEUE_COUNT };

struct job;

struct jobs {
    struct event_base *base;
    struct connections *connections;
    int64_t time_limit;               /* for queueing and working */
    struct job **queues[QUEUE_COUNT]; /* arrays, in order of arrival */
};

struct job_spec {
    struct evhttp_request *request;
    const struct content *content;
    enum job_queue queue;
    int64_t delay; /* before the work may start */
    struct work work;
};

/* Takes over the query and any scraper's cursor, and ensures that the request gets a reply. */
void jobs_add(struct jobs *jobs, const struct job_spec *spec);

/* Refuses what is left, and ends the workers. */
void jobs_clear(struct jobs *jobs);
