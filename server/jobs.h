/* The requests that wait for a worker, or for a worker's answer. */
#pragma once

#include "server/connections.h"
#include "server/worker.h"

/* Each has workers of its own, so that a long drawing holds up no timeline and no scrape. */
enum lane { LANE_QUICK, LANE_HEAVY, LANE_SCRAPE, LANE_COUNT };

struct job;

struct jobs {
    struct event_base *base;
    struct connections *connections;
    int64_t time_limit;             /* for queueing and working */
    struct job **lanes[LANE_COUNT]; /* arrays, in order of arrival */
};

struct order {
    struct evhttp_request *request;
    const struct content *content;
    enum lane lane;
    int64_t delay; /* before the work may start */
    struct work work;
};

/* Takes the query and the bookmark, and sees to a reply. */
void jobs_add(struct jobs *jobs, const struct order *order);

/* Refuses what is left, and ends the workers. */
void jobs_clear(struct jobs *jobs);
