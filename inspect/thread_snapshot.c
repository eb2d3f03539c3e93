#include "inspect/thread_snapshot.h"

#include <signal.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "inspect/frames.h"
#include "sampler/naming.h"
#include "target/live/access.h"
#include "unwind/walker.h"

/* A running thread may go to sleep before it answers, and is then looked at again. */
enum { MOST_ROUNDS = 3 };
#define ANSWER_TIME (500 * MILLISECOND)

#define WORKER_PATIENCE (60 * SECOND)

/* Reading fewer threads takes too little time to be worth overlapping. */
enum { CROWD = 200 };

enum { ROOT_FRAME_SIZE = 256 };

enum { MOST_YIELDS = 5 };
#define YIELDING_TIME (5 * MILLISECOND)

struct thread {
    struct subject subject; /* first, so that the reader's pointer is also ours */
    struct observed_thread seen;
    enum thread_state state; /* unknown if it has gone */
    bool is_open, was_read;
    uint32_t stack;
};

struct process {
    struct observed_process seen;
    int task_directory;
    struct thread **threads; /* array */
};

struct observer {
    struct dump *dump;
    const struct debug_search *search;
    enum company company;
    struct reader *reader;
    struct module_set *modules;
    struct name_cache *names; /* else each process that a wait leads to would open libc anew */
    struct descriptor_budget descriptors;
    struct process *processes; /* array, beside the dump's */
    size_t first_unread;
    struct tally *tally; /* of the reading in progress */
};

static void *copy_of(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

static void forget_reading(struct observed_thread *seen)
{
    free((void *)seen->walk.frames);
    for (size_t i = 0; i < seen->snapshot.range_count; i++)
        free((void *)seen->snapshot.ranges[i].bytes);
    *seen = (struct observed_thread){.call.number = NO_SYSTEM_CALL, .walk.end = WALK_NOT_CAPTURED};
}

/* A first copy reaches far past the root, often over a neighbour's stack. */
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

static void keep_reading(void *context, struct subject *subject, const struct reading *reading)
{
    struct observer *observer = context;
    struct thread *thread = (struct thread *)subject;
    struct observed_thread *seen = &thread->seen;
    forget_reading(seen);
    thread->was_read = true;
    thread->stack =
        tally_add_walk(observer->tally, subject->space, &reading->walk, reading->kernel);
    seen->walk = reading->walk;
    seen->walk.frames =
        copy_of(reading->walk.frames, reading->walk.depth * sizeof *reading->walk.frames);
    if (reading->call && thread->state != STATE_RUNNING)
        seen->call = *reading->call;
    if (!reading->snapshot)
        return;
    seen->snapshot.registers = reading->snapshot->registers;
    for (size_t i = 0; i < reading->snapshot->range_count; i++) {
        struct snapshot_range range = reading->snapshot->ranges[i];
        range.size = size_in_use(range, &reading->walk);
        range.bytes = copy_of(range.bytes, range.size);
        seen->snapshot.ranges[seen->snapshot.range_count++] = range;
    }
}

struct observer *observer_create(struct dump *dump, struct reader_options options,
                                 enum company company, const struct debug_search *search,
                                 struct error *error)
{
    OWNED(observer) *observer = NEW(struct observer);
    *observer = (struct observer){.dump = dump,
                                  .search = search,
                                  .company = company,
                                  .modules = module_set_create(),
                                  .names = name_cache_create(WORKER_PATIENCE),
                                  .descriptors = descriptor_budget_claim()};
    options.deliver = keep_reading;
    options.context = observer;
    options.spares_sleepers = options.stop != STOP_ALL;
    observer->reader = reader_create(&options, error);
    return observer->reader ? TAKE(observer) : NULL;
}

void observer_destroy(struct observer *observer)
{
    array_each(process, observer->processes) {
        array_each(thread, process->threads) {
            reader_forget(observer->reader, &(*thread)->subject);
            task_close(&(*thread)->subject.task);
            forget_reading(&(*thread)->seen);
            free(*thread);
        }
        arrfree(process->threads);
        arrfree(process->seen.threads);
        address_space_destroy(process->seen.space);
        fd_close(&process->task_directory);
    }
    arrfree(observer->processes);
    if (observer->reader)
        reader_destroy(observer->reader);
    name_cache_destroy(observer->names);
    module_set_destroy(observer->modules);
    free(observer);
}

static void list_threads(struct observer *observer, struct process *process)
{
    SCOPED(array_free) pid_t *tids = proc_list(process->task_directory, ".");
    array_sort(tids, proc_compare_ids);
    array_each(tid, tids) {
        struct thread *thread = NEW(struct thread);
        thread->subject.task = task_open(process->task_directory, *tid, &observer->descriptors);
        forget_reading(&thread->seen);
        arrput(process->threads, thread);
    }
}

/* Most of a crowd waits in one library, whose debug file can be opened while they are read. */
static void expect_names(struct observer *observer, const struct process *process)
{
    struct blocked_place place;
    size_t count = arrlenu(process->threads);
    pid_t tid = count >= CROWD ? process->threads[count / 2]->subject.task.tid : 0;
    if (!tid || task_peek_activity(tid, &place) != ACTIVITY_BLOCKED)
        return;
    address_space_refresh(process->seen.space, tid);
    const struct code_region *code =
        code_map_find(address_space_code(process->seen.space), place.registers.values[REGISTER_PC]);
    if (code && module_is_readable(code->module))
        name_cache_expect(observer->names, code->module, observer->search);
}

bool observer_add(struct observer *observer, pid_t pid, bool is_target, struct error *error)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    SCOPED(pointer_free) char *command = proc_command(directory);
    struct dump_process entry = {
        .pid = pid, .command = dump_text(observer->dump, "%s", command), .is_target = is_target};
    struct process process = {.seen.space = address_space_create(observer->modules),
                              .task_directory = -1};
    if (access_check(directory, pid, error)) {
        process.task_directory = openat(directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        list_threads(observer, &process);
        expect_names(observer, &process);
    } else {
        entry.problem = dump_text(observer->dump, "%s", error->message);
    }
    arrput(observer->dump->processes, entry);
    arrput(observer->processes, process);
    return !entry.problem;
}

/* Left until the first look, so that one reading of its status serves both. */
static bool open_thread(struct observer *observer, size_t index, struct thread *thread)
{
    struct address_space *space = observer->processes[index].seen.space;
    const struct dump_process *entry = &observer->dump->processes[index];
    if (!subject_open(&thread->subject, thread->subject.task, space))
        return false;
    thread->subject.leader = entry->pid;
    thread->subject.is_bystander = !entry->is_target || observer->company == COMPANY_YIELDING;
    if (!address_space_code(space).count)
        address_space_refresh(space, thread->subject.task.tid);
    return thread->is_open = true;
}

/* Gives whether it has yet to answer. */
static bool look_at(struct observer *observer, struct thread *thread)
{
    thread->state = STATE_WAITING; /* for a reading that comes during the look */
    struct look look = reader_look(observer->reader, &thread->subject, false);
    thread->state = look.state;
    if (look.result == LOOK_PENDING)
        return true;
    /* Else a probe's late answer would replace the stack at which it blocked. */
    reader_forget(observer->reader, &thread->subject);
    task_close(&thread->subject.task);
    return false;
}

/* Gives whether any thread has yet to answer. */
static bool look_at_unread(struct observer *observer)
{
    bool is_awaited = false;
    reader_begin_round(observer->reader);
    for (size_t i = observer->first_unread; i < arrlenu(observer->processes); i++) {
        array_each(each, observer->processes[i].threads) {
            struct thread *thread = *each;
            if (!thread->was_read && (thread->is_open || open_thread(observer, i, thread)))
                is_awaited |= look_at(observer, thread);
        }
    }
    reader_end_round(observer->reader);
    return is_awaited;
}

static void read_unread(struct observer *observer)
{
    for (int round = 0; round < MOST_ROUNDS && look_at_unread(observer); round++)
        reader_drain(observer->reader, clock_now() + ANSWER_TIME);
}

static bool may_have_met_sampler(const struct thread *thread)
{
    bool was_refused = thread->state == STATE_RUNNING && !thread->subject.is_bystander &&
                       thread->seen.walk.end == WALK_NOT_CAPTURED;
    return thread->was_read && (was_refused || thread->subject.stat.state == 't');
}

/* Gives whether there were any. */
static bool unread_contested(struct observer *observer)
{
    bool has_any = false;
    for (size_t i = observer->first_unread; i < arrlenu(observer->processes); i++) {
        array_each(each, observer->processes[i].threads) {
            struct thread *thread = *each;
            if (!may_have_met_sampler(thread))
                continue;
            if (!has_any)
                reader_wait(observer->reader, -1, clock_now() + YIELDING_TIME);
            has_any = true;
            thread->was_read = false;
            thread->subject.mark = (struct run_mark){0};
            subject_refresh(&thread->subject, 0);
        }
    }
    return has_any;
}

static void *read_threads(void *argument)
{
    struct observer *observer = argument;
    reader_enter(observer->reader);
    read_unread(observer);
    for (int i = 0; observer->company && i < MOST_YIELDS && unread_contested(observer); i++)
        read_unread(observer);
    for (size_t i = observer->first_unread; i < arrlenu(observer->processes); i++)
        array_each(thread, observer->processes[i].threads)
            reader_forget(observer->reader, &(*thread)->subject);
    reader_leave(observer->reader);
    return NULL;
}

static enum dump_state state_of(const struct thread *thread)
{
    if (thread->state == STATE_RUNNING)
        return DUMP_RUNNING;
    switch (thread->subject.stat.state) {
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
static void enter_threads(struct frames *frames, struct process *process,
                          struct dump_process *entry, size_t *sample)
{
    array_each(each, process->threads) {
        struct thread *thread = *each;
        uint32_t stack = frames->profile->samples[(*sample)++].stack;
        if (thread->state == STATE_UNKNOWN)
            continue;
        arrput(entry->threads, ((struct dump_thread){
                                   .tid = thread->subject.task.tid,
                                   .name = dump_text(frames->dump, "%s", thread->subject.stat.name),
                                   .state = state_of(thread),
                                   .walk_end = thread->seen.walk.end,
                                   .frames = frames_of_stack(frames, stack, &thread->seen.walk),
                               }));
        thread->seen.remote = subject_remote(&thread->subject);
        arrput(process->seen.threads, thread->seen);
    }
    array_each(seen, process->seen.threads)
        seen->entry = &entry->threads[seen - process->seen.threads];
}

bool observer_read(struct observer *observer, struct error *error)
{
    OWNED(tally) *tally = observer->tally = tally_create(1);
    pthread_t reading;
    /* Ctrl-C and Ctrl-Z wait until no thread is held. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = reader_start_thread(&reading, read_threads, observer, error);
    if (started)
        pthread_join(reading, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        return false;

    uint32_t serial = 0; /* keeps the samples apart */
    for (size_t i = observer->first_unread; i < arrlenu(observer->processes); i++)
        array_each(thread, observer->processes[i].threads)
            tally_count(tally, (*thread)->stack, (struct labels){.tid = (int32_t)++serial}, 1, 1);
    OWNED(profile) *profile = naming_name_tally(tally, observer->search, observer->names);
    SCOPED(frames_close) struct frames frames = frames_open(observer->dump, profile);
    for (size_t sample = 0; observer->first_unread < arrlenu(observer->processes);
         observer->first_unread++)
        enter_threads(&frames, &observer->processes[observer->first_unread],
                      &observer->dump->processes[observer->first_unread], &sample);
    return true;
}

const struct observed_process *observer_process(struct observer *observer, size_t index)
{
    observer->processes[index].seen.entry = &observer->dump->processes[index];
    return &observer->processes[index].seen;
}

bool observer_is_still_blocked(const struct observed_thread *thread, struct run_mark *mark)
{
    pid_t tid = thread->entry->tid;
    struct blocked_place place;
    /* Not by the call's number, which becomes restart_syscall after a stop. */
    return task_peek_mark(tid, mark) && task_peek_activity(tid, &place) == ACTIVITY_BLOCKED &&
           place.registers.values[REGISTER_SP] == thread->snapshot.registers.values[REGISTER_SP] &&
           memcmp(place.call.arguments, thread->call.arguments, sizeof place.call.arguments) == 0;
}
