/* Decides whether a dump shows a new incident or only ones already reported. */
#pragma once

#include "daemon/incidents/dump_trigger.h"
#include "profile/dump.h"

/* At most one incident is new, the most serious. Any others get dumps of their own. */
struct classification {
    struct monitored_process process; /* a copy, updated from the dump; the caller clears it */
    bool has_incident;
    const struct dump_cause *cause; /* the new deadlock or abandoned lock, or NULL */
};

/* A new stall is noted in `dump->stall`. `processes` is an array of all that are monitored, since
 * an incident can span several. */
struct classification incident_classifier_run(const struct dump_request *request,
                                              const struct monitored_process *processes,
                                              struct dump *dump);
