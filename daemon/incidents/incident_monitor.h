/* Notices deadlocks, abandoned locks and stalls, and dumps each one once. Each check goes through:
 *
 *     lock_scan             reads the locks that the sampler's blocked threads wait for
 *     lock_tracker          compares them with the last check's, and runs the wait graph
 *     dump_trigger          decides whether a process is worth a dump
 *     dump_worker           takes it, in a child
 *     incident_classifier   decides whether it shows anything new
 */
#pragma once

#include "daemon/incidents/dump_worker.h"

struct incident_monitor_options {
    int64_t stall; /* 0 to look for none */
    struct dump_worker_options dump;
    const struct warner *warner;

    /* Borrows the incident. False if it could not be saved: it is then offered again later. */
    bool (*save)(void *context, const struct incident *incident);
    void *context;
};

struct incident_monitor;

struct incident_monitor *incident_monitor_create(const struct incident_monitor_options *options);
void incident_monitor_destroy(struct incident_monitor *monitor);
DECLARE_OWNED(incident_monitor);

/* Copies the list of blocked threads, which is quick. Call it once a second, with the sampler
 * stopped. */
void incident_monitor_read_sampler(struct incident_monitor *monitor, const struct sampler *sampler);

/* Does the rest, once the sampler runs again. It never waits for a dump. */
void incident_monitor_work(struct incident_monitor *monitor);
