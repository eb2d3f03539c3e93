#include "inspect/dump_collect.h"

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "inspect/arguments/arguments.h"
#include "inspect/global_string.h"
#include "inspect/wait_graph.h"
#include "inspect/waits/mount_waits.h"
#include "inspect/waits/waits.h"
#include "target/live/lookup.h"

/* Between the two reads: time for a wake-up that is on its way to arrive. */
#define SETTLING_TIME (10 * MILLISECOND)

struct collection {
    const struct dump_collect_options *options;
    struct dump *dump;
    struct thread_snapshot *snapshots;
};

static bool is_new(const struct collection *collection, pid_t pid)
{
    return pid != getpid() && !dump_find_process(collection->dump, pid);
}

static bool add_targets(struct collection *collection, const pid_t *targets, struct error *error)
{
    SCOPED(array_free) pid_t *pids = lookup_family(targets, collection->options->capture.children);
    bool has_any = false;
    error_format(error, "process %d is stacktap itself; dump it from a second one", getpid());
    array_each(pid, pids)
        if (is_new(collection, *pid))
            has_any |= thread_snapshot_add(collection->snapshots, *pid, true, error);
    return has_any;
}

static void describe_waits(struct waits *waits, const struct inspected_process *process)
{
    array_each(thread, process->threads)
        if (thread->entry->state != DUMP_RUNNING)
            thread->entry->wait = waits_describe(waits, process, thread);
}

static void add_holders(struct collection *collection, size_t index, size_t most_processes)
{
    /* Adding a process moves the dump's entries, but not their threads. */
    struct dump_thread *threads = collection->dump->processes[index].threads;
    struct error ignored; /* the entry keeps it */
    array_each(thread, threads)
        array_each(holder, thread->wait.holders)
            if (!holder->is_gone && holder->pid &&
                arrlenu(collection->dump->processes) < most_processes &&
                is_new(collection, holder->pid))
                thread_snapshot_add(collection->snapshots, holder->pid, false, &ignored);
}

static bool read_and_follow(struct collection *collection, struct error *error)
{
    OWNED(waits) *waits = waits_create(collection->dump, collection->options->search);
    size_t most_processes = arrlenu(collection->dump->processes) + DUMP_MOST_FOLLOWED;
    for (size_t first = 0, end; first < (end = arrlenu(collection->dump->processes)); first = end) {
        if (!thread_snapshot_read(collection->snapshots, error))
            return false;
        for (size_t i = first; i < end; i++)
            describe_waits(waits, thread_snapshot_process(collection->snapshots, i));
        for (size_t i = first; i < end; i++)
            add_holders(collection, i, most_processes);
    }
    return true;
}

static bool have_same_holders(const struct dump_wait *first, const struct dump_wait *second)
{
    bool same = arrlenu(first->holders) == arrlenu(second->holders);
    for (size_t i = 0; same && i < arrlenu(first->holders); i++) {
        const struct dump_holder *a = &first->holders[i], *b = &second->holders[i];
        same = a->pid == b->pid && a->tid == b->tid && a->is_gone == b->is_gone;
    }
    return same;
}

/* A thread that waits for a known holder, or for a lock that the kernel has refused. */
struct held_up_thread {
    const struct inspected_process *process;
    const struct inspected_thread *thread;
    struct run_mark mark;
};

static struct held_up_thread *find_held_up_threads(const struct collection *collection)
{
    struct held_up_thread *waiters = NULL;
    for (size_t i = 0; i < arrlenu(collection->dump->processes); i++) {
        const struct inspected_process *process = thread_snapshot_process(collection->snapshots, i);
        array_each(thread, process->threads)
            if (thread->entry->wait.holders || thread->entry->wait.is_refused)
                arrput(waiters, ((struct held_up_thread){.process = process, .thread = thread}));
    }
    return waiters;
}

static bool is_stopped_in_lock(const struct dump_thread *entry)
{
    return dump_state_is_stopped(entry->state) && entry->wait.kind != WAIT_STOPPED;
}

/* Whether there would be more to report than root causes, supposing that no waiter has run. */
static bool is_worth_confirming(struct dump *dump, const struct held_up_thread *waiters)
{
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged = true;
    wait_graph_analyze(dump);
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged = false;
    return dump->causes && dump->causes->kind != CAUSE_HOLDER;
}

/* The first read took the threads one by one, so a cycle in it may never have existed. Here every
 * holder is looked up again within a stretch of time in which none of the waiters ran. */
static void confirm_waits(const struct collection *collection)
{
    SCOPED(array_free) struct held_up_thread *waiters = find_held_up_threads(collection);
    if (!is_worth_confirming(collection->dump, waiters))
        return;
    struct timespec pause = duration_to_timespec(SETTLING_TIME);
    nanosleep(&pause, NULL);
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged =
            thread_snapshot_is_still_blocked(waiter->thread, &waiter->mark);

    OWNED(waits) *waits = waits_create(collection->dump, collection->options->search);
    array_each(waiter, waiters) {
        struct dump_thread *entry = waiter->thread->entry;
        if (!entry->is_unchanged)
            continue;
        SCOPED(dump_wait_clear)
        struct dump_wait again =
            is_stopped_in_lock(entry)
                ? waits_describe_stopped_lock(waits, waiter->process, waiter->thread)
                : waits_describe(waits, waiter->process, waiter->thread);
        entry->is_unchanged = have_same_holders(&entry->wait, &again);
    }
    array_each(waiter, waiters) {
        struct dump_thread *entry = waiter->thread->entry;
        struct run_mark mark;
        entry->is_unchanged = entry->is_unchanged &&
                              thread_snapshot_is_still_blocked(waiter->thread, &mark) &&
                              mark.arrivals == waiter->mark.arrivals;
    }
}

/* A stopped thread that also waits for a lock. The dump has one of the two waits, and this has the
 * other. */
struct stopped_thread {
    struct dump_thread *entry;
    struct dump_wait wait;
};

static struct stopped_thread *swap_in_lock_waits(const struct collection *collection)
{
    OWNED(waits) *waits = waits_create(collection->dump, collection->options->search);
    struct stopped_thread *stops = NULL;
    for (size_t i = 0; i < arrlenu(collection->dump->processes); i++) {
        const struct inspected_process *process = thread_snapshot_process(collection->snapshots, i);
        array_each(thread, process->threads) {
            if (!dump_state_is_stopped(thread->entry->state))
                continue;
            struct dump_wait lock = waits_describe_stopped_lock(waits, process, thread);
            if (!lock.holders && !lock.is_refused)
                continue;
            arrput(stops, ((struct stopped_thread){thread->entry, thread->entry->wait}));
            thread->entry->wait = lock;
        }
    }
    return stops;
}

/* A stop must not hide a deadlock, which resuming won't cure. So stopped threads are first taken
 * to wait for their locks. If that shows nothing stuck, they are reported as stopped. */
static void find_causes(const struct collection *collection)
{
    struct dump *dump = collection->dump;
    SCOPED(array_free) struct stopped_thread *stops = swap_in_lock_waits(collection);
    confirm_waits(collection);
    wait_graph_analyze(dump);
    if (!stops)
        return;
    bool is_stuck = dump_is_stuck(dump);
    array_each(stop, stops) {
        dump_wait_clear(is_stuck ? &stop->wait : &stop->entry->wait);
        if (!is_stuck)
            stop->entry->wait = stop->wait;
    }
    wait_graph_analyze(dump);
}

static void find_hung_mounts(const struct collection *collection)
{
    SCOPED(array_free) const struct inspected_process **processes = NULL;
    for (size_t i = 0; i < arrlenu(collection->dump->processes); i++)
        arrput(processes, thread_snapshot_process(collection->snapshots, i));
    mount_waits_find(collection->dump, processes);
}

static void read_values(const struct collection *collection,
                        const struct inspected_process *process)
{
    const struct dump_collect_options *options = collection->options;
    if (!process->threads)
        return;
    if (process->entry->is_target)
        array_each(symbol, options->strings)
            arrput(process->entry->strings,
                   global_string_read(collection->dump, process, *symbol, options->search));
    if (options->arguments)
        arguments_read(collection->dump, process, options->search);
}

struct dump *dump_collect(const pid_t *targets, const struct dump_collect_options *options,
                          struct error *error)
{
    OWNED(dump) *dump = dump_create();
    dump->time = clock_read(CLOCK_REALTIME);
    struct reader_options reading = {.stop = options->capture.stop,
                                     .kernel = options->capture.kernel};
    OWNED(thread_snapshot) *snapshots =
        thread_snapshot_create(dump, reading, options->concurrent_sampler, options->search, error);
    struct collection collection = {options, dump, snapshots};
    if (!snapshots || !add_targets(&collection, targets, error) ||
        !read_and_follow(&collection, error))
        return NULL;
    find_causes(&collection);
    for (size_t i = 0; i < arrlenu(dump->processes); i++)
        read_values(&collection, thread_snapshot_process(snapshots, i));
    find_hung_mounts(&collection); /* last, since it may take a second */
    /* Now, since a process's blockages are forgotten with it. */
    blockage_warn_finally(options->search ? options->search->warner : NULL);
    return TAKE(dump);
}
