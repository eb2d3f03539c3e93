/* Dumps a process and classifies the dump in a forked child, so that the daemon never waits for it.
 * The child sends back the process's updated state, so the daemon must not change that meanwhile.
 */
#pragma once

#include "base/worker.h"
#include "daemon/incidents/dump_trigger.h"
#include "daemon/incidents/incident.h"
#include "sampler/sampler.h"
#include "symbolize/debug_files/debug_search.h"

struct dump_worker_options {
    enum stop_mode stop; /* the sampler's */
    bool kernel;
    const struct debug_search *search;
    bool spares_init;
};

/* A zeroed one is idle. */
struct dump_worker {
    struct worker child;
    int64_t deadline;
    pid_t pid; /* the process being dumped, or 0 */
};

bool dump_worker_start(struct dump_worker *worker, const struct dump_request *request,
                       const struct monitored_process *processes,
                       const struct dump_worker_options *options, struct error *error);

/* Waits only while a reply is arriving, for at most 100 ms. Kills a worker past its deadline. */
bool dump_worker_has_ended(struct dump_worker *worker);

/* For one that has ended. Sets `process` to its state after the dump, and `incident` if one is new.
 * The caller clears both. */
bool dump_worker_read(const struct dump_worker *worker, struct monitored_process *process,
                      struct incident *incident, struct error *error);

/* Kills it if need be, and leaves it idle. */
void dump_worker_clear(struct dump_worker *worker);
