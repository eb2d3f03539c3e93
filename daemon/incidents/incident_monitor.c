#include "daemon/incidents/incident_monitor.h"

#include "base/array.h"
#include "daemon/incidents/lock_scan.h"
#include "target/live/process.h"

#define LONGEST_SAVE_PAUSE (60 * SECOND)

enum { MOST_UNSAVED = 8 };

/* Over time, dumps may use one part in this many of a core. */
enum { BUDGET_DIVISOR = 250 };

struct incident_monitor {
    struct incident_monitor_options options;
    struct sleepers sleepers;
    bool has_new_sleepers;
    int64_t last_check;                  /* on the sampler's clock */
    struct monitored_process *processes; /* array, by pid */
    struct dump_worker worker;
    struct dump_budget budget;
    int64_t budget_full_at;   /* when the CPU time of past dumps will have been earned back */
    struct incident *unsaved; /* array, the oldest first */
    struct backoff save_backoff;
};

struct incident_monitor *incident_monitor_create(const struct incident_monitor_options *options)
{
    struct incident_monitor *monitor = NEW(struct incident_monitor);
    monitor->options = *options;
    return monitor;
}

void incident_monitor_destroy(struct incident_monitor *monitor)
{
    dump_worker_clear(&monitor->worker);
    array_each(process, monitor->processes)
        dump_trigger_clear(process);
    array_each(incident, monitor->unsaved)
        incident_clear(incident);
    arrfree(monitor->processes);
    arrfree(monitor->unsaved);
    arrfree(monitor->sleepers.pids);
    arrfree(monitor->sleepers.totals);
    arrfree(monitor->sleepers.threads);
    free(monitor);
}

void incident_monitor_read_sampler(struct incident_monitor *monitor, const struct sampler *sampler)
{
    sampler_list_sleepers(sampler, &monitor->sleepers);
    monitor->has_new_sleepers = true;
}

static void check_processes(struct incident_monitor *monitor)
{
    const struct sleepers *all = &monitor->sleepers;
    SCOPED(array_free) struct monitored_process *previous = TAKE(monitor->processes);
    SCOPED(array_free) uint64_t *released = NULL;
    if (monitor->options.stall)
        released = lock_scan_find_released(all, monitor->last_check);
    size_t end = 0;
    array_each(pid, all->pids) {
        size_t first = end;
        while (end < arrlenu(all->threads) && all->threads[end].pid == *pid)
            end++;
        struct process_sleepers own = {end > first ? &all->threads[first] : NULL, end - first,
                                       all->now, monitor->last_check, all->totals[pid - all->pids]};
        struct monitored_process process = {.pid = *pid},
                                 *old = array_find(previous, pid, proc_compare_ids);
        if (old) {
            process = *old;
            *old = (struct monitored_process){.pid = *pid};
        }
        if (*pid != monitor->worker.pid)
            dump_trigger_update(&process, lock_scan_process(&own, process.locks, released), &own);
        arrput(monitor->processes, process);
    }
    array_sort(monitor->processes, proc_compare_ids);
    array_each(gone, previous)
        dump_trigger_clear(gone);
    monitor->last_check = all->now;
}

static void note_failure(const struct incident_monitor *monitor, struct monitored_process *process,
                         const struct error *error)
{
    if (!process->failure_pause && !process_has_exited(process->pid))
        warner_say(monitor->options.warner, "cannot dump process %d, which may be stuck: %s",
                   process->pid, error->message);
    dump_trigger_note_failure(process);
}

static void queue_incident(struct incident_monitor *monitor, struct incident *incident)
{
    if (arrlenu(monitor->unsaved) < MOST_UNSAVED) {
        arrput(monitor->unsaved, *incident);
        monitor->save_backoff = (struct backoff){0};
    } else {
        warner_say(monitor->options.warner, "dropping an incident that could not be saved: %s",
                   incident->summary);
        incident_clear(incident);
    }
}

static void finish_dump(struct incident_monitor *monitor)
{
    struct dump_worker *worker = &monitor->worker;
    struct monitored_process *process =
        array_find(monitor->processes, &worker->pid, proc_compare_ids);
    struct monitored_process updated = {0};
    struct incident incident = {0};
    struct error error;
    bool has_dump = dump_worker_read(worker, &updated, &incident, &error);
    dump_trigger_clear(process && has_dump ? process : &updated);
    if (process && has_dump)
        *process = updated;
    else if (process)
        note_failure(monitor, process, &error);
    if (incident.summary)
        queue_incident(monitor, &incident);
    monitor->budget_full_at =
        MAX(monitor->budget_full_at, clock_now()) + BUDGET_DIVISOR * worker->child.cpu_time;
    dump_worker_clear(worker);
}

static void save_incidents(struct incident_monitor *monitor)
{
    while (arrlenu(monitor->unsaved) && backoff_is_over(monitor->save_backoff, clock_now())) {
        struct incident incident = monitor->unsaved[0];
        arrdel(monitor->unsaved, 0);
        if (monitor->options.save(monitor->options.context, &incident)) {
            incident_clear(&incident);
            monitor->save_backoff = (struct backoff){0};
        } else {
            arrput(monitor->unsaved, incident); /* last, since a smaller one may fit */
            backoff_note_attempt(&monitor->save_backoff, clock_now(), LONGEST_SAVE_PAUSE);
        }
    }
}

static void start_dump(struct incident_monitor *monitor)
{
    monitor->budget.spent = (monitor->budget_full_at - clock_now()) / BUDGET_DIVISOR;
    struct dump_request request =
        dump_trigger_next(monitor->processes, monitor->options.stall, &monitor->budget);
    struct error error;
    if (request.process && !dump_worker_start(&monitor->worker, &request, monitor->processes,
                                              &monitor->options.dump, &error))
        note_failure(monitor, request.process, &error);
}

void incident_monitor_work(struct incident_monitor *monitor)
{
    if (monitor->worker.pid && dump_worker_has_ended(&monitor->worker))
        finish_dump(monitor);
    if (monitor->has_new_sleepers)
        check_processes(monitor);
    monitor->has_new_sleepers = false;
    save_incidents(monitor);
    if (!monitor->worker.pid)
        start_dump(monitor);
}
