#include "report/slow/diagnosis.h"

#include "base/array.h"
#include "base/duration.h"
#include "profile/filter.h"
#include "report/slow/rules.h"

enum { MOST_FINDINGS = 3 };

/* In less time or fewer periods, a program's start and chance would decide. */
#define SHORTEST_RUN (500 * MILLISECOND)
enum { FEWEST_PERIODS = 10 };

static const struct {
    const char *kind;
    rule *measure;
    double threads, share;   /* the least of each: see rules.h */
    enum thread_state state; /* that it is about, and needs the samples of; or none */
} rules[] = {
    {"lock", rule_lock, 0.5, 0.25, STATE_WAITING},
    {"gil", rule_gil, 0.5, 0.25, STATE_WAITING},
    {"gc", rule_gc, 0.2, 0.2, STATE_WAITING},
    {"throttled", rule_throttled, 0.1, 0.15, STATE_QUEUED},
    {"starved", rule_starved, 0.25, 0.33, STATE_QUEUED},
    {"kernel", rule_kernel, 0.3, 0.6, STATE_RUNNING},
    {"memory", rule_memory, 0, 0.5, STATE_UNKNOWN},
    {"io", rule_io, 0.3, 0.33, STATE_WAITING},
    {"spike", rule_spike, 0, 0.002, STATE_RUNNING},
};

static struct evidence gather(const struct profile *profile, const struct view_options *options,
                              const char *input)
{
    struct evidence evidence = {profile,
                                {.profile = profile},
                                (double)profile->duration,
                                .input = input,
                                .mode = options->mode};
    array_each(sample, profile->samples) {
        evidence.times[sample->labels.state] += sample->weight;
        evidence.has_many_programs |= sample->labels.process != profile->samples->labels.process;
    }
    /* The counters are of whole processes, so a filter must have kept most of their work. */
    const double *used = profile->resources ? arrlast(profile->resources).values : NULL;
    bool has_most =
        used && evidence.times[STATE_RUNNING] >
                    (profile->event == EVENT_FAULTS ? used[RESOURCE_MINOR_FAULTS]
                                                    : used[RESOURCE_USER] + used[RESOURCE_SYSTEM]) /
                        2;
    evidence.used = !profile->lacks_stacks || has_most ? used : NULL;
    return evidence;
}

static bool applies(size_t rule_index, const struct profile *profile, enum view_mode mode)
{
    enum thread_state state = rules[rule_index].state;
    if (!state)
        return true;
    if (!profile->period || profile->lacks_states ||
        profile->duration / FEWEST_PERIODS < profile->period)
        return false;
    if (rules[rule_index].measure == rule_spike)
        return true; /* which goes by each episode's state */
    /* Queued time explains why there is little on a CPU. */
    enum wait_kind wait = rules[rule_index].measure == rule_io ? WAIT_DISK : WAIT_MUTEX;
    return view_mode_keeps(mode,
                           &(struct labels){.state = state,
                                            .wait = state == STATE_WAITING ? wait : WAIT_NONE}) ||
           (state == STATE_QUEUED && mode == VIEW_CPU);
}

static void finding_clear(struct finding finding)
{
    free(finding.text);
    free(finding.next);
}

static int worst_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return COMPARE(b->severity, a->severity) ?: strcmp(a->kind, b->kind);
}

static struct finding *diagnose(const struct profile *profile, const struct view_options *options,
                                const char *input)
{
    /* Without queued time, no rule could tell a cause from a lack of CPU. */
    if (!profile->has_queued || profile->duration < SHORTEST_RUN)
        return NULL;
    struct finding *findings = NULL;
    struct evidence evidence = gather(profile, options, input);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!applies(i, profile, options->mode))
            continue;
        struct measure measure = rules[i].measure(
            &evidence, (struct measure){.threads = rules[i].threads, .share = rules[i].share});
        if (measure.text)
            arrput(findings,
                   ((struct finding){rules[i].kind, measure.text, measure.next, measure.threads}));
    }
    own_stacks_clear(&evidence.stacks);
    array_sort(findings, worst_first);
    while (arrlenu(findings) > MOST_FINDINGS)
        finding_clear(arrpop(findings));
    return findings;
}

bool diagnosis_start_filter(struct profile *profile, const struct view_options *options,
                            const char *input, struct finding **findings, struct error *error)
{
    struct view_options first = *options;
    /* With that mode, patterns match the holders' frames, and so need it. */
    if (options->mode != VIEW_BLAME || !(options->focus || options->ignore))
        first.mode = VIEW_WALL;
    if (!profile_filter(profile, &first, error))
        return false;
    *findings = diagnose(profile, options, input);
    return true;
}

bool diagnosis_end_filter(struct profile *profile, const struct view_options *options,
                          struct error *error)
{
    return profile_filter(profile, &(struct view_options){.mode = options->mode}, error);
}

bool diagnosis_filter(struct profile *profile, const struct view_options *options,
                      const char *input, struct finding **findings, struct error *error)
{
    return diagnosis_start_filter(profile, options, input, findings, error) &&
           diagnosis_end_filter(profile, options, error);
}

void diagnosis_free(struct finding **findings)
{
    array_each(finding, *findings)
        finding_clear(*finding);
    arrfree(*findings);
}
