/* Dumps and judges a suspect in a forked worker, which sees the recorder as it was at the fork. */
#pragma once

#include "base/worker.h"
#include "daemon/incidents/incident_classifier.h"
#include "daemon/incidents/incident_monitor.h"

/* The texts are NULL if nothing is new. */
struct findings {
    struct conclusions conclusions;
    enum entry_kind kind;
    char *summary, *text, *json;
};

bool inquest_start(struct worker *job, const struct inquiry *inquiry,
                   const struct incident_monitor_options *options);

/* For a job that has ended. */
bool inquest_read(const struct worker *job, struct findings *findings, struct error *error);
void findings_clear(struct findings *findings);
