#include "inspect/dump_watch.h"

#include <math.h>

#include "base/duration.h"
#include "base/sorted.h"
#include "base/sorted_indices.h"
#include "profile/view.h"
#include "target/live/process.h"
#include "target/live/task.h"

/* A thread is busy under the deepest frame that has this share of its running time. */
#define BUSY_FRAME_SHARE 0.8

struct counters {
    pid_t tid; /* first, for proc_compare_ids() */
    struct run_mark mark;
};

/* The CPU time of all of a process's threads, those that have ended too. */
struct process_time {
    pid_t pid;
    int64_t before, after; /* -1 if unknown */
};

struct dump_watch {
    int64_t elapsed;
    struct process_time *processes;  /* array */
    struct counters *before, *after; /* arrays, by tid */
};

static uint64_t tick_length(void)
{
    return (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

/* Where the scheduler counts no times, the coarser ticks of `stat` give the run time. */
static bool peek_mark(pid_t tid, struct run_mark *mark)
{
    struct proc_stat stat;
    if (!task_peek_mark(tid, mark) ||
        (mark->lacks_times && !process_read_thread_stat(tid, tid, &stat)))
        return false;
    if (mark->lacks_times)
        mark->run_time = (stat.own.user_ticks + stat.own.system_ticks) * tick_length();
    return true;
}

static void read_counters(struct counters **all, pid_t tid)
{
    struct counters counters = {.tid = tid};
    if (peek_mark(tid, &counters.mark))
        arrput(*all, counters);
}

static int64_t read_process_time(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct run_mark find_mark(const struct counters *all, pid_t tid)
{
    const struct counters *found = array_find(all, &tid, proc_compare_ids);
    return found ? found->mark : (struct run_mark){0};
}

struct dump_watch *dump_watch_create(const pid_t *pids)
{
    struct dump_watch *watch = NEW(struct dump_watch);
    array_each(pid, pids) {
        SCOPED(array_free) pid_t *tids = proc_list_threads(*pid);
        array_each(tid, tids)
            read_counters(&watch->before, *tid);
    }
    array_sort(watch->before, proc_compare_ids);
    /* Inside the two readings of the threads, so that no time of theirs is left over. */
    array_each(pid, pids)
        arrput(watch->processes, ((struct process_time){*pid, read_process_time(*pid), -1}));
    watch->elapsed = -clock_now();
    return watch;
}

void dump_watch_destroy(struct dump_watch *watch)
{
    arrfree(watch->processes);
    arrfree(watch->before);
    arrfree(watch->after);
    free(watch);
}

DEFINE_ORDER(by_tid, struct profile_sample, labels.tid)

void dump_watch_finish(struct dump_watch *watch, const struct profile *counts)
{
    watch->elapsed += clock_now();
    SCOPED(array_free) pid_t *tids = NULL;
    array_each(process, watch->processes) {
        process->after = read_process_time(process->pid);
        SCOPED(array_free) pid_t *present = proc_list_threads(process->pid);
        array_extend(tids, present);
    }
    array_each(sample, counts->samples)
        arrput(tids, sample->labels.tid);
    array_sort(tids, proc_compare_ids);
    array_each(tid, tids)
        if (tid == tids || *tid != tid[-1])
            read_counters(&watch->after, *tid);
}

/* Descends from the root while one frame has most of the weight. `samples` is reordered. */
static const char *find_busy_frame(const struct view *view, uint32_t *samples, size_t count,
                                   double total)
{
    const struct view_frame *deepest = NULL;
    for (size_t level = 0;; level++) {
        /* A weighted majority vote: only its winner can have more than half. */
        uint32_t leader = 0;
        double lead = 0, held = 0;
        for (size_t i = 0; i < count; i++) {
            struct view_stack stack = view_stack(view, view->sample_stacks[samples[i]]);
            double weight = view->profile->samples[samples[i]].weight;
            if (level >= stack.depth)
                continue;
            lead += view_entry_frame(stack.entries[level]) == leader ? weight : -weight;
            if (lead < 0) {
                leader = view_entry_frame(stack.entries[level]);
                lead = -lead;
            }
        }
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            struct view_stack stack = view_stack(view, view->sample_stacks[samples[i]]);
            if (level < stack.depth && view_entry_frame(stack.entries[level]) == leader) {
                held += view->profile->samples[samples[i]].weight;
                samples[kept++] = samples[i];
            }
        }
        if (!kept || held < BUSY_FRAME_SHARE * total)
            return deepest ? deepest->name : NULL;
        count = kept;
        if (view->frames[leader].role == FRAME_CODE)
            deepest = &view->frames[leader];
    }
}

/* Moves the running samples to the front, and gives their weight. */
static double keep_running(const struct view *view, uint32_t *samples, size_t *count)
{
    size_t kept = 0;
    double running = 0;
    for (size_t i = 0; i < *count; i++) {
        const struct profile_sample *sample = &view->profile->samples[samples[i]];
        if (thread_state_is_runnable(sample->labels.state)) {
            running += sample->weight;
            samples[kept++] = samples[i];
        }
    }
    *count = kept;
    return running;
}

static struct dump_activity activity_of(const struct dump_watch *watch, const struct view *view,
                                        struct dump *dump, uint32_t *samples, size_t count)
{
    pid_t tid = view->profile->samples[samples[0]].labels.tid;
    double running = keep_running(view, samples, &count);
    /* A thread that started meanwhile counts from zero. The counter of time spent queued moves only
     * when a thread gets a CPU, so for one that never does, the samples are used instead. */
    struct run_mark before = find_mark(watch->before, tid), after = find_mark(watch->after, tid);
    double elapsed = (double)watch->elapsed;
    double cpu_share = fmin(1, (double)(after.run_time - before.run_time) / elapsed);
    const char *frame = find_busy_frame(view, samples, count, running);
    return (struct dump_activity){
        .was_watched = after.arrivals >= before.arrivals,
        .never_moved = run_mark_unchanged(before, after),
        .cpu_share = cpu_share,
        .queued_share =
            after.lacks_times
                ? 0
                : fmax(0, fmin(1, running / (double)view->profile->duration) - cpu_share),
        .busy_under = frame ? dump_text(dump, "%s", frame) : NULL,
    };
}

/* It may have moved between the watch and the dump, so its counters are read once more. */
static void lengthen_wait(const struct dump_watch *watch, struct dump_thread *thread)
{
    struct run_mark now;
    if (thread->activity.never_moved && thread->state != DUMP_RUNNING &&
        thread->waited < watch->elapsed && peek_mark(thread->tid, &now) &&
        run_mark_unchanged(find_mark(watch->before, thread->tid), now))
        thread->waited = watch->elapsed;
}

/* What is left of a process's CPU time, after that of the threads in the dump. */
static int64_t time_of_ended(const struct dump_watch *watch, const struct process_time *time,
                             const struct dump *dump)
{
    const struct dump_process *process = dump_find_process(dump, time->pid);
    if (!process || !process->threads || time->before < 0 || time->after < 0)
        return 0;
    int64_t left = time->after - time->before;
    array_each(thread, process->threads) {
        uint64_t before = find_mark(watch->before, thread->tid).run_time,
                 after = find_mark(watch->after, thread->tid).run_time;
        if (after < before)
            return 0; /* its id has passed to another thread, as in execve() */
        left -= (int64_t)(after - before);
        /* User and system ticks are each rounded down. */
        if (dump->lacks_queued && !thread->activity.never_moved)
            left -= 2 * (int64_t)tick_length();
    }
    return left > 0 ? left : 0;
}

/* `samples` are those of the threads that ended. */
static void describe_ended(const struct dump_watch *watch, const struct view *view,
                           struct dump *dump, uint32_t *samples)
{
    array_each(time, watch->processes)
        dump->ended.cpu_share += (double)time_of_ended(watch, time, dump) / (double)watch->elapsed;
    size_t count = arrlenu(samples);
    double running = keep_running(view, samples, &count);
    const char *frame = find_busy_frame(view, samples, count, running);
    dump->ended.busy_under = frame ? dump_text(dump, "%s", frame) : NULL;
}

void dump_watch_annotate(const struct dump_watch *watch, const struct profile *profile,
                         struct dump *dump)
{
    struct error impossible;
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &impossible);
    SCOPED(pointer_free) uint32_t *order = SORTED_INDICES_OF_ARRAY(profile->samples, by_tid);
    SCOPED(array_free) uint32_t *of_ended = NULL;
    dump->watched = profile->duration;
    dump->lacks_queued = profile->kernel_lacked_queued;
    for (size_t first = 0, end = 0; first < arrlenu(profile->samples); first = end) {
        pid_t tid = profile->samples[order[first]].labels.tid;
        while (end < arrlenu(profile->samples) && profile->samples[order[end]].labels.tid == tid)
            end++;
        struct dump_thread *thread = dump_find_thread(dump, tid, NULL);
        if (thread) {
            thread->activity = activity_of(watch, view, dump, order + first, end - first);
            lengthen_wait(watch, thread);
        } else if (!task_peek_mark(tid, &(struct run_mark){0})) {
            dump->ended.count++;
            for (size_t i = first; i < end; i++)
                arrput(of_ended, order[i]);
        }
    }
    describe_ended(watch, view, dump, of_ended);
}
