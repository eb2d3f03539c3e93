#include "daemon/incidents/incident_monitor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "daemon/incidents/dump_worker.h"
#include "target/live/proc.h"

#define DUMP_DEADLINE (60 * SECOND)
#define DYING_TIME (5 * SECOND)
#define LONGEST_SAVING_PAUSE (60 * SECOND)

enum { MOST_UNSAVED = 8 };

/* The CPU time that dumps may use. Each suspicion has its own, so that idle workers cannot use up
 * what a deadlock will need. */
static const struct {
    int64_t most, one_part_in;
} allowances[SUSPICION_COUNT] = {
    [SUSPICION_DOUBT] = {2 * SECOND, 500},
    [SUSPICION_STALL] = {5 * SECOND, 250},
    [SUSPICION_STUCK] = {10 * SECOND, 250},
};

struct unsaved {
    pid_t pid;
    struct findings findings;
};

struct recorder {
    struct recorder_options options;
    struct sleepers sleepers;
    bool has_new_look;
    int64_t last_look;        /* on the sampler's clock */
    struct suspect *suspects; /* array, by pid */

    int64_t spent[SUSPICION_COUNT], refilled_at;
    struct isolate_job job;
    pid_t dumped;
    enum suspicion reason;
    int64_t started_at;

    struct unsaved *unsaved; /* array, the oldest first */
    int64_t saving_pause, save_at;
};

struct recorder *recorder_create(const struct recorder_options *options)
{
    struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){.options = *options, .refilled_at = clock_now()};
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    isolate_job_clear(&recorder->job);
    array_each(suspect, recorder->suspects)
        suspect_close(suspect);
    array_each(unsaved, recorder->unsaved)
        findings_clear(&unsaved->findings);
    arrfree(recorder->suspects);
    arrfree(recorder->unsaved);
    arrfree(recorder->sleepers.pids);
    arrfree(recorder->sleepers.threads);
    free(recorder);
}

void recorder_look(struct recorder *recorder, const struct sampler *sampler)
{
    sampler_list_sleepers(sampler, &recorder->sleepers);
    recorder->has_new_look = true;
}

static struct suspect *find_suspect(struct suspect *suspects, pid_t pid)
{
    return suspects ? bsearch(&pid, suspects, arrlenu(suspects), sizeof *suspects, proc_compare_ids)
                    : NULL;
}

/* Moves what is known out of the old array. */
static struct suspect take_suspect(struct suspect *olds, pid_t pid)
{
    struct suspect *old = find_suspect(olds, pid), suspect = old ? *old : suspect_open(pid);
    if (old)
        *old = suspect_open(pid);
    return suspect;
}

static void study_look(struct recorder *recorder)
{
    const struct sleepers *sleepers = &recorder->sleepers;
    SCOPED(array_free) struct suspect *olds = TAKE(recorder->suspects);
    SCOPED(array_free)
    uint64_t *retaken =
        recorder->options.stall ? obstacles_find_retaken(sleepers, recorder->last_look) : NULL;
    size_t end = 0;
    array_each(pid, sleepers->pids) {
        size_t first = end;
        while (end < arrlenu(sleepers->threads) && sleepers->threads[end].pid == *pid)
            end++;
        struct sighting sighting = {end > first ? &sleepers->threads[first] : NULL, end - first,
                                    sleepers->now, recorder->last_look, retaken};
        arrput(recorder->suspects, take_suspect(olds, *pid));
        suspect_look(&arrlast(recorder->suspects), &sighting);
    }
    array_sort(recorder->suspects, proc_compare_ids);
    array_each(old, olds)
        suspect_close(old);
    recorder->last_look = sleepers->now;
}

static void note_failure(struct recorder *recorder, const char *why)
{
    struct suspect *suspect = find_suspect(recorder->suspects, recorder->dumped);
    SCOPED(fd_close) int directory = proc_open(recorder->dumped);
    if (!suspect)
        return;
    if (!suspect->failures && directory >= 0 && !proc_has_ended(directory))
        warner_say(recorder->options.warner, "cannot dump process %d, which may be stuck: %s",
                   suspect->pid, why);
    suspect_conclude(suspect, NULL);
}

static void keep_incident(struct recorder *recorder, struct findings *findings)
{
    if (arrlenu(recorder->unsaved) == MOST_UNSAVED) {
        warner_say(recorder->options.warner, "dropping an incident that could not be saved: %s",
                   findings->summary);
        return;
    }
    arrput(recorder->unsaved, ((struct unsaved){recorder->dumped, *findings}));
    *findings = (struct findings){0};
    recorder->save_at = 0;
}

static void collect_dump(struct recorder *recorder)
{
    int64_t overdue = clock_now() - recorder->started_at - DUMP_DEADLINE;
    bool is_late = overdue > 0;
    /* One that is stuck in the kernel for good must not hold up all later dumps. */
    if (!isolate_job_has_ended(&recorder->job) && overdue < DYING_TIME) {
        if (is_late)
            kill(recorder->job.pid, SIGKILL);
        return;
    }
    SCOPED(findings_clear) struct findings findings = {0};
    struct suspect *suspect = find_suspect(recorder->suspects, recorder->dumped);
    struct error error;
    if (!inquest_read(&recorder->job, &findings, &error))
        note_failure(recorder, is_late ? "it took too long; try 'stacktap dump'" : error.message);
    else if (suspect)
        suspect_conclude(suspect, &findings.conclusions);
    if (findings.summary)
        keep_incident(recorder, &findings);
    recorder->spent[recorder->reason] += recorder->job.cpu_time;
    isolate_job_clear(&recorder->job);
}

static void save_incidents(struct recorder *recorder)
{
    while (arrlenu(recorder->unsaved) && clock_now() >= recorder->save_at) {
        struct findings *findings = &recorder->unsaved->findings;
        struct incident incident = {findings->kind, recorder->unsaved->pid, findings->summary,
                                    findings->text, findings->json};
        struct unsaved offered = recorder->unsaved[0];
        bool is_saved = recorder->options.save(recorder->options.context, &incident);
        arrdel(recorder->unsaved, 0);
        if (is_saved) {
            findings_clear(&offered.findings);
            recorder->saving_pause = 0;
        } else {
            arrput(recorder->unsaved, offered); /* last, since a smaller one may fit */
            recorder->saving_pause =
                MIN(2 * recorder->saving_pause ?: SECOND / 2, LONGEST_SAVING_PAUSE);
            recorder->save_at = clock_now() + recorder->saving_pause;
        }
    }
}

static void refill_allowances(struct recorder *recorder)
{
    int64_t now = clock_now(), elapsed = now - recorder->refilled_at;
    recorder->refilled_at = now;
    for (enum suspicion each = SUSPICION_DOUBT; each < SUSPICION_COUNT; each++)
        recorder->spent[each] =
            MAX(0, recorder->spent[each] - elapsed / allowances[each].one_part_in);
}

/* The gravest that can be afforded; among equals, the one that has gone longest without a dump. */
static struct suspect *choose_suspect(struct recorder *recorder, enum suspicion *reason)
{
    struct suspect *chosen = NULL;
    array_each(suspect, recorder->suspects) {
        enum suspicion suspicion =
            suspect_suspicion(suspect, recorder->last_look, recorder->options.stall);
        if (!suspicion || recorder->spent[suspicion] >= allowances[suspicion].most)
            continue;
        if (!chosen || suspicion > *reason ||
            (suspicion == *reason && suspect->dumped_at < chosen->dumped_at)) {
            chosen = suspect;
            *reason = suspicion;
        }
    }
    return chosen;
}

static void start_dump(struct recorder *recorder)
{
    refill_allowances(recorder);
    struct suspect *suspect = choose_suspect(recorder, &recorder->reason);
    if (!suspect)
        return;
    recorder->dumped = suspect->pid;
    recorder->started_at = clock_now();
    suspect_note_dump(suspect, recorder->reason, recorder->last_look);
    struct inquiry inquiry = {recorder->suspects, suspect, recorder->last_look,
                              recorder->options.stall};
    if (!inquest_start(&recorder->job, &inquiry, &recorder->options))
        note_failure(recorder, strerror(errno));
}

void recorder_work(struct recorder *recorder)
{
    if (recorder->job.output)
        collect_dump(recorder);
    if (recorder->has_new_look)
        study_look(recorder);
    recorder->has_new_look = false;
    save_incidents(recorder);
    if (!recorder->job.output)
        start_dump(recorder);
}
