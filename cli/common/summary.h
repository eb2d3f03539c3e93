/* What `record` says when it is done: for people on standard error, and as JSON for --stats. */
#pragma once

#include "profile/view.h"
#include "report/slow/diagnosis.h"
#include "report/unnamed.h"
#include "sampler/sampler.h"

struct summary {
    struct sampler_options options;
    struct sampler_stats stats;
    double samples;                         /* before any filter */
    double walk_ends[WALK_END_COUNT];       /* the same, by why their walks ended */
    double running_stacks, running_time;    /* of running threads */
    double sampled_cpu_time, used_cpu_time; /* the second by the kernel's counters */
    struct unnamed_module *unnamed;         /* array; the same, by module */
    bool omits_unnamed;                     /* where many windows are counted, and none is kept */
    enum frames_choice frames;              /* only those that are shown need names */
    int64_t cpu_time;                       /* ours, while sampling */
    struct fatal_signal *killed;            /* array: the targets that a signal ended */
    bool lists_killed;        /* else they are logged as they happen, or not looked for */
    struct finding *findings; /* array */
    const char **files;       /* array, of borrowed paths */
};

/* Adds to `samples` and `walk_ends`, and sets `unnamed`, which borrows from the profile. */
void summary_count(struct summary *summary, const struct profile *profile);

void summary_print_killed(struct fatal_signal signal);
void summary_print(const struct summary *summary, const struct view *view);
bool summary_write_json(const struct summary *summary, const char *path, struct error *error);

/* Ours so far, with that of the proxies that read for us. */
int64_t summary_cpu_time(void);
