/* What the rules of a diagnosis read. */
#pragma once

#include "profile/view.h"
#include "report/slow/main_path.h"

struct evidence {
    const struct profile *profile;
    struct own_stacks stacks;
    double duration;
    double times[STATE_COUNT];
    const double *used; /* the last reading of resources; NULL if they are not these samples' */
    const char *input;  /* see diagnosis_filter() */
    enum view_mode mode;
    bool has_many_programs; /* by the names in its labels */
};

/* What a rule measures; the table in diagnosis.c says how much of each makes a finding. */
struct measure {
    double threads;    /* how many threads' time, on average */
    double share;      /* of the time that it is judged against */
    char *text, *next; /* the sentence, and what to run; the caller frees them */
};

/* Each measures first, and writes its text only if `least` is reached in both figures. */
typedef struct measure rule(struct evidence *evidence, struct measure least);

static inline bool measure_reaches(struct measure measure, struct measure least)
{
    return measure.threads >= least.threads && measure.share >= least.share;
}

static inline double evidence_runnable(const struct evidence *evidence)
{
    return evidence->times[STATE_RUNNING] + evidence->times[STATE_QUEUED];
}

/* The stacks of one state, and with `wait` of that kind. An array that the caller frees. */
struct weighted_stack *evidence_stacks(const struct evidence *evidence, enum thread_state state,
                                       enum wait_kind wait);

/* The process with most of those samples, or 0. */
int32_t evidence_pid(const struct evidence *evidence, enum thread_state state, enum wait_kind wait);

/* Where the samples are of processes of several names: appends a sentence with the one that has
 * most of the waits of that kind, and for a lock, of those for `lock`. */
void evidence_append_process(const struct evidence *evidence, char **text, enum wait_kind wait,
                             string_id lock);

/* Commands, which the caller frees: a report with `options`, and another recording with them. */
char *evidence_report_command(const struct evidence *evidence, const char *options);
char *evidence_record_command(const struct evidence *evidence, const char *options);
