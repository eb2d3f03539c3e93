#include "inspect/dump_watch.h"

#include <math.h>

#include "base/duration.h"
#include "base/sorted.h"
#include "base/sorted_indices.h"
#include "profile/view.h"
#include "target/live/task.h"

/* A thread is busy under the deepest frame that has this share of its running time. */
#define BUSY_FRAME_SHARE 0.8

struct counters {
    pid_t tid; /* first, for proc_compare_ids() */
    struct run_mark mark;
};

struct dump_watch {
    int64_t elapsed;
    struct counters *before, *after; /* arrays, by tid */
};

static void read_counters(struct counters **all, pid_t tid)
{
    struct counters counters = {.tid = tid};
    if (task_peek_mark(tid, &counters.mark))
        arrput(*all, counters);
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
    watch->elapsed = -clock_now();
    return watch;
}

void dump_watch_destroy(struct dump_watch *watch)
{
    arrfree(watch->before);
    arrfree(watch->after);
    free(watch);
}

DEFINE_ORDER(by_tid, struct profile_sample, labels.tid)

void dump_watch_finish(struct dump_watch *watch, const struct profile *counts)
{
    watch->elapsed += clock_now();
    SCOPED(pointer_free) uint32_t *order = SORTED_INDICES_OF_ARRAY(counts->samples, by_tid);
    for (size_t i = 0; i < arrlenu(counts->samples); i++) {
        pid_t tid = counts->samples[order[i]].labels.tid;
        if (i == 0 || tid != counts->samples[order[i - 1]].labels.tid)
            read_counters(&watch->after, tid);
    }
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

static struct dump_activity activity_of(const struct dump_watch *watch, const struct view *view,
                                        struct dump *dump, uint32_t *samples, size_t count)
{
    pid_t tid = view->profile->samples[samples[0]].labels.tid;
    size_t running_count = 0;
    double running = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_sample *sample = &view->profile->samples[samples[i]];
        if (sample->labels.state == STATE_RUNNING) {
            running += sample->weight;
            samples[running_count++] = samples[i];
        }
    }
    /* A thread that started meanwhile counts from zero. The counter of time spent queued moves only
     * when a thread gets a CPU, so for one that never does, the samples are used instead. */
    struct run_mark before = find_mark(watch->before, tid), after = find_mark(watch->after, tid);
    double elapsed = (double)watch->elapsed;
    double cpu_share = fmin(1, (double)(after.run_time - before.run_time) / elapsed);
    const char *frame = find_busy_frame(view, samples, running_count, running);
    return (struct dump_activity){
        .was_watched = after.arrivals >= before.arrivals,
        .never_moved = run_mark_unchanged(before, after),
        .cpu_share = cpu_share,
        .queued_share = fmax(0, fmin(1, running / (double)view->profile->duration) - cpu_share),
        .busy_under = frame ? dump_text(dump, "%s", frame) : NULL,
    };
}

void dump_watch_annotate(const struct dump_watch *watch, const struct profile *profile,
                         struct dump *dump)
{
    struct error impossible;
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &impossible);
    SCOPED(pointer_free) uint32_t *order = SORTED_INDICES_OF_ARRAY(profile->samples, by_tid);
    dump->watched = profile->duration;
    for (size_t first = 0, end = 0; first < arrlenu(profile->samples); first = end) {
        pid_t tid = profile->samples[order[first]].labels.tid;
        while (end < arrlenu(profile->samples) && profile->samples[order[end]].labels.tid == tid)
            end++;
        struct dump_thread *thread = dump_find_thread(dump, tid, NULL);
        if (thread)
            thread->activity = activity_of(watch, view, dump, order + first, end - first);
    }
}
