#include "inspect/thread_snapshot.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "inspect/dump_frames.h"
#include "inspect/holder_search.h"
#include "inspect/language_frames.h"
#include "sampler/naming.h"
#include "target/live/access.h"
#include "target/live/freezer.h"
#include "target/live/memory_files.h"
#include "target/live/process.h"
#include "unwind/code_map.h"

/* A running thread may block before its stack is captured, and is then read again. */
enum { MOST_ROUNDS = 3 };
#define REPLY_TIMEOUT (500 * MILLISECOND)

#define WORKER_TIMEOUT (60 * SECOND)

/* Fewer threads are read too quickly for prefetch_debug_file() to gain anything. */
enum { MANY_THREADS = 200 };

enum { ROOT_FRAME_SIZE = 256 };

enum { MOST_RETRIES = 5 };
#define RETRY_DELAY (5 * MILLISECOND)

/* More CPU time than it takes to go back into a call. */
#define RESUMING_TIME (200 * MICROSECOND)

struct thread {
    struct thread_capture capture; /* first, so that the reader's pointer is also ours */
    struct inspected_thread inspected;
    enum thread_state state; /* unknown if it has gone */
    bool is_open, was_read;
    uint32_t stack;
    struct run_mark stopped_at; /* if we stopped it while it was blocked; else zero */
};

struct process {
    struct inspected_process inspected;
    int task_directory;      /* or -1 if there was no descriptor to spare */
    struct thread **threads; /* array */
};

struct thread_snapshot {
    struct dump *dump;
    const struct debug_search *search;
    enum concurrent_sampler concurrent_sampler;
    struct reader *reader;
    struct module_set *modules;
    struct name_cache *names; /* shared, so that libc is opened once for all processes */
    struct descriptor_budget descriptors;
    struct freezer_cache freezers;
    struct process *processes; /* array, parallel to the dump's */
    size_t first_unread, most_processes;
    struct stack_counts *counts; /* of the reading in progress */
};

static void *copy_of(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

static void forget_reading(struct inspected_thread *inspected)
{
    free((void *)inspected->walk.frames);
    arrfree(inspected->language);
    for (size_t i = 0; i < inspected->snapshot.range_count; i++)
        free((void *)inspected->snapshot.ranges[i].bytes);
    *inspected =
        (struct inspected_thread){.call.number = NO_SYSTEM_CALL, .walk.end = WALK_NOT_CAPTURED};
}

/* The part of a stack copy to keep. The copy reaches far past the outermost frame, often into
 * another thread's stack. */
static size_t size_in_use(struct snapshot_range range, const struct walk *walk)
{
    if (walk->end != WALK_ROOT || !walk->depth)
        return range.size;
    uint64_t root = walk->frames[walk->depth - 1].sp - range.start, top = root;
    for (size_t i = 0; i < walk->depth; i++)
        if (walk->frames[i].sp - range.start < range.size)
            top = MAX(top, walk->frames[i].sp - range.start);
    return root < range.size ? MIN(range.size, top + ROOT_FRAME_SIZE) : range.size;
}

static void keep_reading(void *context, struct thread_capture *capture,
                         const struct reading *reading)
{
    struct thread_snapshot *snapshots = context;
    struct thread *thread = (struct thread *)capture;
    struct inspected_thread *inspected = &thread->inspected;
    forget_reading(inspected);
    thread->was_read = true;
    thread->stack = stack_counts_add_walk(snapshots->counts, capture->space, &reading->walk,
                                          reading->kernel, NULL);
    language_frames_keep(snapshots->dump, inspected, &reading->language);
    inspected->runtime = capture->language;
    inspected->remote = thread_capture_remote(capture);
    inspected->arrivals = reading->is_answer ? 0 : capture->mark.arrivals;
    inspected->was_stopped_asleep = reading->is_answer && thread->state != STATE_RUNNING;
    if (inspected->was_stopped_asleep)
        thread->stopped_at = capture->mark;
    inspected->walk = reading->walk;
    inspected->walk.frames =
        copy_of(reading->walk.frames, reading->walk.depth * sizeof *reading->walk.frames);
    if (reading->call && thread->state != STATE_RUNNING)
        inspected->call = *reading->call;
    if (system_call_may_be_futex(&inspected->call))
        inspected->runtime_wait = runtime_wait_of(capture->runtime, &capture->language,
                                                  capture->task.tid, inspected->call.arguments[0]);
    if (!reading->snapshot)
        return;
    inspected->snapshot.registers = reading->snapshot->registers;
    for (size_t i = 0; i < reading->snapshot->range_count; i++) {
        struct snapshot_range range = reading->snapshot->ranges[i];
        range.size = size_in_use(range, &reading->walk);
        range.bytes = copy_of(range.bytes, range.size);
        inspected->snapshot.ranges[inspected->snapshot.range_count++] = range;
    }
}

struct thread_snapshot *thread_snapshot_create(struct dump *dump, struct reader_options options,
                                               enum concurrent_sampler concurrent_sampler,
                                               const struct debug_search *search,
                                               struct error *error)
{
    OWNED(thread_snapshot) *snapshots = NEW(struct thread_snapshot);
    *snapshots = (struct thread_snapshot){.dump = dump,
                                          .search = search,
                                          .concurrent_sampler = concurrent_sampler,
                                          .modules = module_set_create(),
                                          .names = name_cache_create(WORKER_TIMEOUT),
                                          .descriptors = descriptor_budget_create()};
    options.deliver = keep_reading;
    options.context = snapshots;
    /* Without its link register, a thread may show no more than one frame. */
    options.never_stops_sleepers |= options.stop != STOP_ALL && !HAS_LINK_REGISTER;
    options.search = search;
    snapshots->reader = reader_create(&options, error);
    return snapshots->reader ? TAKE(snapshots) : NULL;
}

void thread_snapshot_destroy(struct thread_snapshot *snapshots)
{
    array_each(process, snapshots->processes) {
        array_each(thread, process->threads) {
            reader_forget(snapshots->reader, &(*thread)->capture);
            task_close(&(*thread)->capture.task);
            forget_reading(&(*thread)->inspected);
            free(*thread);
        }
        arrfree(process->threads);
        arrfree(process->inspected.threads);
        runtime_destroy(process->inspected.runtime);
        address_space_destroy(process->inspected.space);
        fd_close(&process->task_directory);
    }
    arrfree(snapshots->processes);
    if (snapshots->reader)
        reader_destroy(snapshots->reader);
    freezer_cache_clear(&snapshots->freezers);
    name_cache_destroy(snapshots->names);
    module_set_destroy(snapshots->modules);
    free(snapshots);
}

static void keep_task_directory(struct descriptor_budget *budget, struct process *process,
                                int directory)
{
    SCOPED(fd_close) int tasks = budget->spare > 0 ? process_open_threads(directory) : -1;
    if (!descriptor_budget_allows(tasks))
        return;
    budget->spare--;
    process->task_directory = fd_take(&tasks);
}

static void list_threads(struct thread_snapshot *snapshots, struct process *process, int directory,
                         pid_t pid)
{
    keep_task_directory(&snapshots->descriptors, process, directory);
    int tasks = process->task_directory < 0 ? AT_FDCWD : process->task_directory;
    SCOPED(array_free) pid_t *tids = proc_list(directory, "task");
    array_sort(tids, proc_compare_ids);
    array_each(tid, tids) {
        struct thread *thread = NEW(struct thread);
        thread->capture.task = task_open(tasks, *tid, &snapshots->descriptors);
        thread->capture.task.pid = pid;
        forget_reading(&thread->inspected);
        arrput(process->threads, thread);
    }
}

/* Most threads of a large process wait in one library. Its debug file is opened in the background
 * while they are read. */
static void prefetch_debug_file(struct thread_snapshot *snapshots, const struct process *process)
{
    struct blocked_place place;
    size_t count = arrlenu(process->threads);
    pid_t tid = count >= MANY_THREADS ? process->threads[count / 2]->capture.task.tid : 0;
    if (!tid || task_peek_activity(tid, &place) != ACTIVITY_BLOCKED)
        return;
    address_space_refresh(process->inspected.space, tid);
    const struct code_region *code = code_map_find(address_space_code(process->inspected.space),
                                                   place.registers.values[REGISTER_PC]);
    if (code && module_is_readable(code->module))
        name_cache_expect(snapshots->names, code->module, snapshots->search);
}

bool thread_snapshot_add(struct thread_snapshot *snapshots, pid_t pid, bool is_target,
                         struct error *error)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    bool is_missing = directory < 0 && errno == ENOENT;
    SCOPED(pointer_free) char *raw_command = memory_files_command(directory);
    SCOPED(pointer_free) char *command = text_clean_command(raw_command);
    struct dump_process entry = {
        .pid = pid, .command = dump_text(snapshots->dump, "%s", command), .is_target = is_target};
    struct process process = {.inspected.space = address_space_create(snapshots->modules, pid),
                              .task_directory = -1};
    process.inspected.runtime = runtime_create(process.inspected.space);
    if (access_check(directory, pid, error)) {
        const char *freezer = freezer_find(&snapshots->freezers, pid);
        entry.frozen_by = freezer ? dump_text(snapshots->dump, "%s", freezer) : NULL;
        list_threads(snapshots, &process, directory, pid);
        prefetch_debug_file(snapshots, &process);
    } else {
        entry.problem = dump_text(snapshots->dump, "%s", error->message);
        entry.has_exited = directory < 0 ? is_missing : proc_has_ended(directory);
    }
    arrput(snapshots->dump->processes, entry);
    arrput(snapshots->processes, process);
    return !entry.problem;
}

/* Delayed until the thread is first read, so that one read of its status serves both steps. */
static bool open_thread(struct thread_snapshot *snapshots, size_t index, struct thread *thread)
{
    struct address_space *space = snapshots->processes[index].inspected.space;
    const struct dump_process *entry = &snapshots->dump->processes[index];
    if (!thread_capture_open(&thread->capture, thread->capture.task, space))
        return false;
    thread->capture.leader = entry->pid;
    thread->capture.runtime = snapshots->processes[index].inspected.runtime;
    thread->capture.must_not_stop =
        !entry->is_target || snapshots->concurrent_sampler == CONCURRENT_SAMPLER_NO_STOPS;
    if (!address_space_code(space).count)
        address_space_refresh(space, thread->capture.task.tid);
    return thread->is_open = true;
}

/* Returns whether its capture is still pending. */
static bool capture_thread(struct thread_snapshot *snapshots, struct thread *thread)
{
    thread->state = STATE_WAITING; /* keep_reading() may run before the state is known */
    if (HAS_LINK_REGISTER && !thread->inspected.first_last_run.time)
        thread->inspected.first_last_run =
            task_peek_last_run(thread->capture.leader, thread->capture.task.tid);
    struct look look = reader_look(snapshots->reader, &thread->capture, false);
    thread->state = look.state;
    if (look.result == LOOK_PENDING)
        return true;
    /* Otherwise a late perf sample would replace the stack at which it blocked. */
    reader_forget(snapshots->reader, &thread->capture);
    task_close(&thread->capture.task);
    return false;
}

/* Returns whether any capture is still pending. */
static bool capture_unread(struct thread_snapshot *snapshots)
{
    bool is_pending = false;
    reader_begin_round(snapshots->reader);
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++) {
        array_each(each, snapshots->processes[i].threads) {
            struct thread *thread = *each;
            if (!thread->was_read && (thread->is_open || open_thread(snapshots, i, thread)))
                is_pending |= capture_thread(snapshots, thread);
        }
    }
    reader_end_round(snapshots->reader);
    return is_pending;
}

static void read_unread(struct thread_snapshot *snapshots)
{
    for (int round = 0; round < MOST_ROUNDS && capture_unread(snapshots); round++)
        reader_drain(snapshots->reader, clock_now() + REPLY_TIMEOUT);
}

static void mark_unread(struct thread *thread)
{
    thread->inspected.first_last_run.time = 0;
    thread->was_read = false;
    thread->capture.mark = (struct run_mark){0};
    thread_capture_refresh(&thread->capture, 0);
}

static bool may_be_contended(const struct thread *thread)
{
    bool was_refused = thread->state == STATE_RUNNING && !thread->capture.must_not_stop &&
                       thread->inspected.walk.end == WALK_NOT_CAPTURED;
    return thread->was_read && (was_refused || thread->capture.stat.state == 't');
}

/* Marks as unread the threads that a concurrent sampler may have had stopped. False if none. */
static bool mark_contended_unread(struct thread_snapshot *snapshots)
{
    bool has_any = false;
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++) {
        array_each(each, snapshots->processes[i].threads) {
            struct thread *thread = *each;
            if (!may_be_contended(thread))
                continue;
            if (!has_any)
                reader_wait(snapshots->reader, -1, clock_now() + RETRY_DELAY);
            has_any = true;
            mark_unread(thread);
        }
    }
    return has_any;
}

/* A blocked thread that we stopped has to get a CPU before it can block again. */
static void await_sleepers(struct thread_snapshot *snapshots)
{
    int64_t deadline = clock_now() + REPLY_TIMEOUT;
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++) {
        array_each(each, snapshots->processes[i].threads) {
            struct thread *thread = *each;
            struct run_mark mark;
            struct blocked_place place;
            while (thread->stopped_at.arrivals && clock_now() < deadline &&
                   task_peek_activity(thread->capture.task.tid, &place) == ACTIVITY_RUNNING &&
                   task_peek_mark(thread->capture.task.tid, &mark) &&
                   mark.run_time - thread->stopped_at.run_time < RESUMING_TIME)
                reader_wait(snapshots->reader, -1, clock_now() + RESUMING_TIME);
            thread->stopped_at = (struct run_mark){0};
        }
    }
}

static void read_outdated(void *context)
{
    struct thread_snapshot *snapshots = context;
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++)
        array_each(thread, snapshots->processes[i].threads)
            if ((*thread)->inspected.is_outdated)
                mark_unread(*thread);
    read_unread(snapshots);
    for (int i = 0;
         snapshots->concurrent_sampler && i < MOST_RETRIES && mark_contended_unread(snapshots); i++)
        read_unread(snapshots);
    await_sleepers(snapshots);
}

static int by_tid(const void *left, const void *right)
{
    return COMPARE((*(struct inspected_thread *const *)left)->remote.tid,
                   (*(struct inspected_thread *const *)right)->remote.tid);
}

static void append_read(struct inspected_thread ***all, const struct process *process)
{
    array_each(each, process->threads) {
        struct thread *thread = *each;
        if (thread->state == STATE_UNKNOWN)
            continue;
        thread->inspected.remote = thread_capture_remote(&thread->capture);
        arrput(*all, &thread->inspected);
    }
}

/* Those that are yet to be named. */
static struct inspected_thread **list_read(void *context)
{
    struct thread_snapshot *snapshots = context;
    struct inspected_thread **all = NULL;
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++)
        append_read(&all, &snapshots->processes[i]);
    array_sort(all, by_tid);
    return all;
}

static bool add_others(void *context, const pid_t *pids)
{
    struct thread_snapshot *snapshots = context;
    size_t before = arrlenu(snapshots->processes);
    struct error ignored; /* the entry keeps it */
    array_each(pid, pids)
        if (arrlenu(snapshots->processes) < snapshots->most_processes && *pid != getpid() &&
            !dump_find_process(snapshots->dump, *pid))
            thread_snapshot_add(snapshots, *pid, false, &ignored);
    return arrlenu(snapshots->processes) > before;
}

static void note_collection(struct thread_snapshot *snapshots, size_t index)
{
    const struct process *process = &snapshots->processes[index];
    struct dump_process *entry = &snapshots->dump->processes[index];
    entry->is_collecting = runtime_is_collecting(process->inspected.runtime, entry->pid);
    array_each(thread, process->threads)
        entry->is_collecting |= (*thread)->inspected.runtime_wait.kind == WAIT_GC;
}

static void *read_threads(void *argument)
{
    struct thread_snapshot *snapshots = argument;
    reader_enter(snapshots->reader);
    read_outdated(snapshots);
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++)
        note_collection(snapshots, i);
    struct thread_source source = {snapshots, list_read, add_others, read_outdated};
    holder_search_native(&source);
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++) {
        SCOPED(array_free) struct inspected_thread **threads = NULL;
        append_read(&threads, &snapshots->processes[i]);
        holder_search_runtime(&source, snapshots->processes[i].inspected.runtime, threads);
    }
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++)
        array_each(thread, snapshots->processes[i].threads)
            reader_forget(snapshots->reader, &(*thread)->capture);
    reader_leave(snapshots->reader);
    return NULL;
}

static enum dump_state state_of(const struct thread *thread, const struct dump_process *process)
{
    if (thread->state == STATE_RUNNING)
        return DUMP_RUNNING;
    if (process->frozen_by)
        return DUMP_FROZEN;
    switch (thread->capture.stat.state) {
    case 'D':
        return DUMP_UNINTERRUPTIBLE;
    case 'T':
        return DUMP_STOPPED;
    case 't':
        return DUMP_TRACED;
    default:
        return DUMP_SLEEPING;
    }
}

/* `sample` steps through the profile's samples, which are in the threads' order. */
static void add_threads_to_dump(struct dump_frames *frames, struct process *process,
                                struct dump_process *entry, size_t *sample)
{
    array_each(each, process->threads) {
        struct thread *thread = *each;
        uint32_t stack = frames->profile->samples[(*sample)++].stack;
        if (thread->state == STATE_UNKNOWN)
            continue;
        arrput(entry->threads,
               ((struct dump_thread){
                   .tid = thread->capture.task.tid,
                   .name = dump_text(frames->dump, "%s", thread->capture.stat.name),
                   .state = state_of(thread, entry),
                   .is_kernel_worker = thread->capture.stat.is_kernel_worker,
                   .walk_end = thread->inspected.walk.end,
                   .frames = dump_frames_of_stack(frames, stack, &thread->inspected.walk),
               }));
        thread->inspected.remote = thread_capture_remote(&thread->capture);
        arrput(process->inspected.threads, thread->inspected);
    }
    array_each(inspected, process->inspected.threads)
        inspected->entry = &entry->threads[inspected - process->inspected.threads];
}

bool thread_snapshot_read(struct thread_snapshot *snapshots, size_t most_processes,
                          struct error *error)
{
    snapshots->most_processes = most_processes;
    OWNED(stack_counts) *counts = snapshots->counts = stack_counts_create(1);
    pthread_t reading;
    /* Ctrl-C and Ctrl-Z wait until no thread is stopped. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = reader_start_thread(&reading, read_threads, snapshots, error);
    if (started)
        pthread_join(reading, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        return false;

    uint32_t serial = 0; /* keeps the samples apart */
    for (size_t i = snapshots->first_unread; i < arrlenu(snapshots->processes); i++)
        array_each(thread, snapshots->processes[i].threads)
            stack_counts_count(counts, (struct counted_time){(*thread)->stack,
                                                             {.tid = (int32_t)++serial},
                                                             .ticks = 1,
                                                             .periods = 1});
    OWNED(profile) *profile = naming_name_counts(counts, snapshots->search, snapshots->names);
    SCOPED(dump_frames_close)
    struct dump_frames frames = dump_frames_open(snapshots->dump, profile);
    for (size_t sample = 0; snapshots->first_unread < arrlenu(snapshots->processes);
         snapshots->first_unread++)
        add_threads_to_dump(&frames, &snapshots->processes[snapshots->first_unread],
                            &snapshots->dump->processes[snapshots->first_unread], &sample);
    return true;
}

const struct inspected_process *thread_snapshot_process(struct thread_snapshot *snapshots,
                                                        size_t index)
{
    snapshots->processes[index].inspected.entry = &snapshots->dump->processes[index];
    return &snapshots->processes[index].inspected;
}

int64_t thread_snapshot_failed_calls(const struct thread_snapshot *snapshots)
{
    return reader_stats(snapshots->reader)->failed_calls;
}
