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
#define WRITING_PAUSE (100 * MILLISECOND)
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

struct incident_monitor {
    struct incident_monitor_options options;
    struct sleepers sleepers;
    bool has_new_look;
    int64_t last_look;        /* on the sampler's clock */
    struct suspect *suspects; /* array, by pid */

    int64_t spent[SUSPICION_COUNT], refilled_at;
    struct worker job;
    pid_t dumped;
    enum suspicion reason;
    int64_t started_at;

    struct unsaved *unsaved; /* array, the oldest first */
    int64_t saving_pause, save_at;
};

struct incident_monitor *incident_monitor_create(const struct incident_monitor_options *options)
{
    struct incident_monitor *monitor = NEW(struct incident_monitor);
    *monitor = (struct incident_monitor){.options = *options, .refilled_at = clock_now()};
    return monitor;
}

void incident_monitor_destroy(struct incident_monitor *monitor)
{
    worker_clear(&monitor->job);
    array_each(suspect, monitor->suspects)
        suspect_close(suspect);
    array_each(unsaved, monitor->unsaved)
        findings_clear(&unsaved->findings);
    arrfree(monitor->suspects);
    arrfree(monitor->unsaved);
    arrfree(monitor->sleepers.pids);
    arrfree(monitor->sleepers.threads);
    free(monitor);
}

void incident_monitor_look(struct incident_monitor *monitor, const struct sampler *sampler)
{
    sampler_list_sleepers(sampler, &monitor->sleepers);
    monitor->has_new_look = true;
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

static void study_look(struct incident_monitor *monitor)
{
    const struct sleepers *sleepers = &monitor->sleepers;
    SCOPED(array_free) struct suspect *olds = TAKE(monitor->suspects);
    SCOPED(array_free)
    uint64_t *retaken =
        monitor->options.stall ? obstacles_find_retaken(sleepers, monitor->last_look) : NULL;
    size_t end = 0;
    array_each(pid, sleepers->pids) {
        size_t first = end;
        while (end < arrlenu(sleepers->threads) && sleepers->threads[end].pid == *pid)
            end++;
        struct sighting sighting = {end > first ? &sleepers->threads[first] : NULL, end - first,
                                    sleepers->now, monitor->last_look, retaken};
        arrput(monitor->suspects, take_suspect(olds, *pid));
        suspect_look(&arrlast(monitor->suspects), &sighting);
    }
    array_sort(monitor->suspects, proc_compare_ids);
    array_each(old, olds)
        suspect_close(old);
    monitor->last_look = sleepers->now;
}

static void note_failure(struct incident_monitor *monitor, const char *why)
{
    struct suspect *suspect = find_suspect(monitor->suspects, monitor->dumped);
    SCOPED(fd_close) int directory = proc_open(monitor->dumped);
    if (!suspect)
        return;
    if (!suspect->failures && directory >= 0 && !proc_has_ended(directory))
        warner_say(monitor->options.warner, "cannot dump process %d, which may be stuck: %s",
                   suspect->pid, why);
    suspect_conclude(suspect, NULL);
}

static void keep_incident(struct incident_monitor *monitor, struct findings *findings)
{
    if (arrlenu(monitor->unsaved) == MOST_UNSAVED) {
        warner_say(monitor->options.warner, "dropping an incident that could not be saved: %s",
                   findings->summary);
        return;
    }
    arrput(monitor->unsaved, ((struct unsaved){monitor->dumped, *findings}));
    *findings = (struct findings){0};
    monitor->save_at = 0;
}

static void collect_dump(struct incident_monitor *monitor)
{
    /* It writes all at once, when it is done, and that may be more than its socket holds. */
    struct worker *job = &monitor->job;
    bool has_ended = worker_read(job, 0) || (job->output && worker_read(job, WRITING_PAUSE));
    bool is_late = clock_now() - monitor->started_at > DUMP_DEADLINE;
    if (!has_ended && !is_late)
        return;
    worker_stop(job);
    SCOPED(findings_clear) struct findings findings = {0};
    struct suspect *suspect = find_suspect(monitor->suspects, monitor->dumped);
    struct error error;
    if (!inquest_read(&monitor->job, &findings, &error))
        note_failure(monitor, is_late ? "it took too long; try 'stacktap dump'" : error.message);
    else if (suspect)
        suspect_conclude(suspect, &findings.conclusions);
    if (findings.summary)
        keep_incident(monitor, &findings);
    monitor->spent[monitor->reason] += monitor->job.cpu_time;
    worker_clear(&monitor->job);
}

static void save_incidents(struct incident_monitor *monitor)
{
    while (arrlenu(monitor->unsaved) && clock_now() >= monitor->save_at) {
        struct findings *findings = &monitor->unsaved->findings;
        struct incident incident = {findings->kind, monitor->unsaved->pid, findings->summary,
                                    findings->text, findings->json};
        struct unsaved offered = monitor->unsaved[0];
        bool is_saved = monitor->options.save(monitor->options.context, &incident);
        arrdel(monitor->unsaved, 0);
        if (is_saved) {
            findings_clear(&offered.findings);
            monitor->saving_pause = 0;
        } else {
            arrput(monitor->unsaved, offered); /* last, since a smaller one may fit */
            monitor->saving_pause =
                MIN(2 * monitor->saving_pause ?: SECOND / 2, LONGEST_SAVING_PAUSE);
            monitor->save_at = clock_now() + monitor->saving_pause;
        }
    }
}

static void refill_allowances(struct incident_monitor *monitor)
{
    int64_t now = clock_now(), elapsed = now - monitor->refilled_at;
    monitor->refilled_at = now;
    for (enum suspicion each = SUSPICION_DOUBT; each < SUSPICION_COUNT; each++)
        monitor->spent[each] =
            MAX(0, monitor->spent[each] - elapsed / allowances[each].one_part_in);
}

/* The gravest that can be afforded; among equals, the one that has gone longest without a dump. */
static struct suspect *choose_suspect(struct incident_monitor *monitor, enum suspicion *reason)
{
    struct suspect *chosen = NULL;
    array_each(suspect, monitor->suspects) {
        enum suspicion suspicion =
            suspect_suspicion(suspect, monitor->last_look, monitor->options.stall);
        if (!suspicion || monitor->spent[suspicion] >= allowances[suspicion].most)
            continue;
        if (!chosen || suspicion > *reason ||
            (suspicion == *reason && suspect->dumped_at < chosen->dumped_at)) {
            chosen = suspect;
            *reason = suspicion;
        }
    }
    return chosen;
}

static void start_dump(struct incident_monitor *monitor)
{
    refill_allowances(monitor);
    struct suspect *suspect = choose_suspect(monitor, &monitor->reason);
    if (!suspect)
        return;
    monitor->dumped = suspect->pid;
    monitor->started_at = clock_now();
    suspect_note_dump(suspect, monitor->reason, monitor->last_look);
    struct inquiry inquiry = {monitor->suspects, suspect, monitor->last_look,
                              monitor->options.stall};
    if (!inquest_start(&monitor->job, &inquiry, &monitor->options))
        note_failure(monitor, strerror(errno));
}

void incident_monitor_work(struct incident_monitor *monitor)
{
    if (monitor->job.pid)
        collect_dump(monitor);
    if (monitor->has_new_look)
        study_look(monitor);
    monitor->has_new_look = false;
    save_incidents(monitor);
    if (!monitor->job.pid)
        start_dump(monitor);
}
