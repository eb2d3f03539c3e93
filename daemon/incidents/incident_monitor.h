/* The flight recorder: notices deadlocks, abandoned locks and stalls, and dumps each one once. */
#pragma once

#include <stdio.h>

#include "profile/dump.h"
#include "sampler/sampler.h"
#include "store/entry.h"
#include "symbolize/debug_files/debug_search.h"

/* What is passed is borrowed for the call. */
struct incident {
    enum entry_kind kind;
    pid_t pid;           /* the sampled process that it is about */
    const char *summary; /* one clean line, for the log */
    const char *text, *json;
};

struct incident_monitor_options {
    int64_t stall;       /* 0 to look for none */
    enum stop_mode stop; /* the sampler's */
    bool kernel;
    const struct debug_search *search;
    const struct warner *warner;

    /* From the floor above, since report/ is on this one. */
    void (*write_text)(FILE *stream, const struct dump *dump);
    void (*write_json)(FILE *stream, const struct dump *dump);

    /* False if it could not be saved: it is then offered again later. */
    bool (*save)(void *context, const struct incident *incident);
    void *context;
};

struct incident_monitor;

struct incident_monitor *incident_monitor_create(const struct incident_monitor_options *options);
void incident_monitor_destroy(struct incident_monitor *monitor);
DECLARE_OWNED(incident_monitor);

/* Call both about once a second: the first while the sampler is stopped, which is quick, and the
 * second once it runs again. The second never waits for a dump; it calls `save` when one is done.
 */
void incident_monitor_look(struct incident_monitor *monitor, const struct sampler *sampler);
void incident_monitor_work(struct incident_monitor *monitor);
