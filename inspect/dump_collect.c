#include "inspect/dump_collect.h"

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "inspect/arguments/arguments.h"
#include "inspect/global_string.h"
#include "inspect/goroutine_dump.h"
#include "inspect/language_frames.h"
#include "inspect/screening.h"
#include "inspect/wait_confirmation.h"
#include "inspect/wait_graph.h"
#include "inspect/wait_lengths.h"
#include "inspect/waits/mount_waits.h"
#include "inspect/waits/waits.h"
#include "sampler/sampler_warnings.h"
#include "target/live/lookup.h"

struct collection {
    const struct dump_collect_options *options;
    struct dump *dump;
    struct thread_snapshot *snapshots;
};

static bool is_new(const struct collection *collection, pid_t pid)
{
    return pid != getpid() && !dump_find_process(collection->dump, pid);
}

static bool add_screened(struct collection *collection, const pid_t *pids, struct error *error)
{
    struct dump *dump = collection->dump;
    SCOPED(array_free)
    pid_t *chosen = screening_choose(dump, pids, collection->options->screening == SCREENING_IDLE);
    if (dump->is_whole_machine)
        screening_add_kernel_threads(dump);
    array_each(pid, chosen)
        if (is_new(collection, *pid))
            thread_snapshot_add(collection->snapshots, *pid, true, error);
    if (dump->left_out.denied > 1)
        error_format(error, "none of the %zu processes can be read. For one, %s",
                     dump->left_out.denied, dump->left_out.denial);
    else
        error_format(error, "%s", dump->left_out.denial ?: "every process has exited");
    return chosen || dump->left_out.idle;
}

static bool add_targets(struct collection *collection, const pid_t *targets, struct error *error)
{
    const struct dump_collect_options *options = collection->options;
    SCOPED(array_free)
    pid_t *pids = lookup_family(targets, options->capture.children && !options->is_whole_machine);
    if (options->screening)
        return add_screened(collection, pids, error);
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

static bool is_for_lock(const struct dump_wait *wait)
{
    return wait->is_lock || wait_kind_is_lock(wait->kind);
}

static void add_holders(struct collection *collection, size_t index, bool of_locks,
                        size_t most_processes)
{
    /* Adding a process moves the dump's entries, but not their threads. */
    struct dump_thread *threads = collection->dump->processes[index].threads;
    struct error ignored; /* the entry keeps it */
    array_each(thread, threads)
        array_each(holder, thread->wait.holders)
            if (is_for_lock(&thread->wait) == of_locks && !holder->is_gone && holder->pid &&
                arrlenu(collection->dump->processes) < most_processes &&
                is_new(collection, holder->pid))
                thread_snapshot_add(collection->snapshots, holder->pid, false, &ignored);
}

static bool read_and_follow(struct collection *collection, struct error *error)
{
    OWNED(waits) *waits = waits_create(collection->dump, collection->options->search);
    size_t most_processes = collection->dump->is_whole_machine
                                ? SIZE_MAX
                                : arrlenu(collection->dump->processes) + DUMP_MOST_FOLLOWED;
    for (size_t first = 0, end; first < arrlenu(collection->dump->processes); first = end) {
        if (!thread_snapshot_read(collection->snapshots, most_processes, error))
            return false;
        end = arrlenu(collection->dump->processes);
        for (size_t i = first; i < end; i++)
            describe_waits(waits, thread_snapshot_process(collection->snapshots, i));
        /* Locks go first, since waits for children alone can reach the limit. */
        for (size_t i = first; i < end; i++)
            add_holders(collection, i, true, most_processes);
        for (size_t i = first; i < end; i++)
            add_holders(collection, i, false, most_processes);
    }
    return true;
}

/* An array, which the caller frees. */
static const struct inspected_process **list_processes(const struct collection *collection)
{
    const struct inspected_process **processes = NULL;
    for (size_t i = 0; i < arrlenu(collection->dump->processes); i++)
        arrput(processes, thread_snapshot_process(collection->snapshots, i));
    return processes;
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
            if (!lock.is_lock)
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
    SCOPED(array_free) const struct inspected_process **processes = list_processes(collection);
    wait_confirmation_run(dump, processes, collection->options->search);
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
    SCOPED(array_free) const struct inspected_process **processes = list_processes(collection);
    mount_waits_find(collection->dump, processes);
}

void dump_collect_values(struct dump *dump, const struct inspected_process *process,
                         const struct dump_collect_options *options)
{
    if (!process->threads)
        return;
    if (options->goroutines && process->entry->is_target)
        goroutine_dump_read(dump, process, options->search);
    if (process->entry->is_target)
        array_each(symbol, options->strings)
            arrput(process->entry->strings,
                   global_string_read(dump, process, *symbol, options->search));
    if (options->arguments)
        arguments_read(dump, process, options->search);
    language_frames_merge(dump, process, options->frames,
                          options->search ? options->search->warner : NULL);
}

struct dump *dump_collect(const pid_t *targets, const struct dump_collect_options *options,
                          struct error *error)
{
    OWNED(dump) *dump = dump_create();
    dump->time = clock_read(CLOCK_REALTIME);
    dump->is_whole_machine = options->is_whole_machine;
    struct reader_options reading = {.stop = options->capture.stop,
                                     .kernel = options->capture.kernel,
                                     .prefers_perf = options->capture.prefers_perf,
                                     .never_stops_sleepers = options->capture.never_stops_sleepers,
                                     .spares_init = options->capture.spares_init};
    OWNED(thread_snapshot) *snapshots =
        thread_snapshot_create(dump, reading, options->concurrent_sampler, options->search, error);
    struct collection collection = {options, dump, snapshots};
    if (!snapshots || !add_targets(&collection, targets, error) ||
        !read_and_follow(&collection, error))
        return NULL;
    find_causes(&collection);
    SCOPED(array_free) const struct inspected_process **read = NULL;
    for (size_t i = 0; i < arrlenu(dump->processes); i++)
        arrput(read, thread_snapshot_process(snapshots, i));
    wait_lengths_read(dump, read);
    for (size_t i = 0; i < arrlenu(dump->processes); i++)
        dump_collect_values(dump, thread_snapshot_process(snapshots, i), options);
    find_hung_mounts(&collection); /* last, since it may take a second */
    const struct warner *warner = options->search ? options->search->warner : NULL;
    sampler_warnings_say_failed_calls(thread_snapshot_failed_calls(snapshots),
                                      options->capture.stop, warner);
    blockage_warn_finally(warner); /* now, since a process's blockages are forgotten with it */
    return TAKE(dump);
}
