#include "target/live/process_loads.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/cgroup_names.h"
#include "target/live/cgroups.h"
#include "target/live/process.h"
#include "target/live/task.h"

#define OWNER_AGE (5 * SECOND)

struct thread_load {
    pid_t tid;
    struct run_mark mark;
};

static void load_clear(struct process_load *load)
{
    arrfree(load->threads);
    free(load->owner);
}

void process_loads_clear(struct process_loads *loads)
{
    array_each(load, loads->all)
        load_clear(load);
    arrfree(loads->all);
}

/* The kernel counts a wait only when it ends. One that has lasted all the time is counted now, and
 * `thread` then runs ahead of the counter. */
static int64_t take_queued_time(struct thread_load *thread, struct run_mark before, char state,
                                int64_t elapsed)
{
    if (state == 'R' && run_mark_unchanged(before, thread->mark))
        thread->mark.queue_time = before.queue_time + (uint64_t)elapsed;
    thread->mark.queue_time = MAX(thread->mark.queue_time, before.queue_time);
    return MIN((int64_t)(thread->mark.queue_time - before.queue_time), elapsed);
}

/* Gives their time in the queue. */
static int64_t read_threads(struct process_load *load, int64_t elapsed)
{
    SCOPED(array_free) struct thread_load *before = TAKE(load->threads);
    SCOPED(array_free) pid_t *tids = load->stat.threads > 1 ? proc_list_threads(load->pid) : NULL;
    if (!tids)
        arrput(tids, load->pid);
    array_sort(tids, proc_compare_ids);
    int64_t queued = 0;
    load->is_asleep = true;
    load->blocked = 0;
    array_each(tid, tids) {
        struct proc_stat stat = load->stat;
        struct thread_load thread = {.tid = *tid};
        if (*tid != load->pid && !process_read_thread_stat(load->pid, *tid, &stat))
            continue;
        if (!load->lacks_queued)
            task_peek_mark(*tid, &thread.mark);
        const struct thread_load *old = array_find(before, tid, proc_compare_ids);
        queued +=
            take_queued_time(&thread, old ? old->mark : (struct run_mark){0}, stat.state, elapsed);
        load->is_asleep &= stat.state != 'R' && stat.state != 'D';
        load->blocked += stat.state == 'D';
        arrput(load->threads, thread);
    }
    return queued;
}

static int64_t reaped_time(const struct proc_stat *stat)
{
    return (int64_t)(stat->reaped.user_ticks + stat->reaped.system_ticks) *
           (SECOND / sysconf(_SC_CLK_TCK));
}

/* False if it has gone. A new one has done all its work since `listed_at`, unless that is 0. */
static bool update(struct process_load *load, int64_t listed_at)
{
    /* By its own times, since on a crowded machine an update takes long. */
    int64_t since = load->read_at ?: listed_at;
    load->read_at = clock_now();
    int64_t elapsed = since ? load->read_at - since : 0;
    int64_t cpu_time = process_cpu_time(load->pid);
    load->cpu = load->queued = load->children = load->faults = load->major_faults = 0;
    if (load->is_asleep && cpu_time == load->cpu_time)
        return true;
    struct proc_stat stat;
    if (cpu_time < 0 || !proc_peek_stat(load->pid, &stat))
        return false;
    if (stat.start_ticks != load->stat.start_ticks) {
        load_clear(load);
        *load = (struct process_load){.pid = load->pid, .read_at = load->read_at};
    }
    struct process_load before = *load;
    load->stat = stat;
    load->lacks_queued = !task_times_are_counted();
    load->cpu_time = cpu_time;
    int64_t queued = read_threads(load, elapsed);
    int64_t reaped = reaped_time(&stat) - reaped_time(&before.stat);
    load->ended_time = MAX(0, load->ended_time - reaped);
    if (!elapsed)
        return true;
    double seconds = (double)elapsed / (double)SECOND;
    load->cpu = (double)(cpu_time - before.cpu_time) / (double)elapsed;
    load->queued = (double)queued / (double)elapsed;
    load->children = (double)MAX(0, reaped - before.ended_time) / (double)elapsed;
    load->major_faults = (double)(stat.own.major_faults - before.stat.own.major_faults) / seconds;
    load->faults = load->major_faults +
                   (double)(stat.own.minor_faults - before.stat.own.minor_faults) / seconds;
    return true;
}

/* All that a child has used moves to its parent's counters, and we have shown most of it. */
static void note_ended(struct process_load *all, const pid_t *pids)
{
    array_each(load, all) {
        if (array_find(pids, &load->pid, proc_compare_ids))
            continue;
        struct process_load *ancestor = load;
        for (size_t depth = 0; ancestor && depth < arrlenu(all) &&
                               !array_find(pids, &ancestor->pid, proc_compare_ids);
             depth++)
            ancestor = array_find(all, &ancestor->stat.parent, proc_compare_ids);
        if (ancestor)
            ancestor->ended_time += load->cpu_time + reaped_time(&load->stat);
    }
}

void process_loads_update(struct process_loads *loads)
{
    int64_t listed_at = loads->listed_at;
    loads->listed_at = clock_now();
    SCOPED(array_free) pid_t *pids = process_list_all();
    array_sort(pids, proc_compare_ids);
    SCOPED(process_loads_clear) struct process_loads before = {TAKE(loads->all), 0};
    note_ended(before.all, pids);
    array_each(pid, pids) {
        struct process_load load = {.pid = *pid};
        struct process_load *old = array_find(before.all, pid, proc_compare_ids);
        if (old) {
            load = *old;
            *old = (struct process_load){.pid = *pid};
        }
        if (update(&load, listed_at))
            arrput(loads->all, load);
        else
            load_clear(&load);
    }
}

const char *process_loads_owner(struct process_load *load)
{
    if (load->stat.is_kernel_thread)
        return "[kernel]";
    if (load->owner && clock_now() - load->owner_read_at < OWNER_AGE)
        return load->owner;
    SCOPED(pointer_free) char *cgroups = cgroups_read(load->pid);
    SCOPED(pointer_free) char *container = cgroup_names_container(cgroups, NULL);
    free(load->owner);
    load->owner = container ? memory_format("container %.*s", cgroup_names_shown_length(container),
                                            container)
                            : cgroup_names_unit(cgroups) ?: memory_copy_text("");
    load->owner_read_at = clock_now();
    return load->owner;
}
