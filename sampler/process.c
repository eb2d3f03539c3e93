#include "sampler/process.h"

#include <errno.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "sampler/target/access.h"

enum { LONGEST_STRIDE = 64 };

enum { DIRECTORY_LINKS = 2, PROCESS_DESCRIPTORS = 2 };

#define OLDEST_NAME (30 * SECOND)

/* A wait that lasts this many ticks is worth one more read of `stat`. */
enum { LASTING_WAIT = 3 };

struct thread {
    struct subject subject; /* first, so that the reader's pointer is also ours */
    struct account account;
    struct books *books;
    int64_t met_unknown_code_at; /* in its last stack, or 0 */
    uint64_t last_arguments;     /* hashed, of the last call that it was blocked in */
    enum wait_kind last_kind;
    bool doubts_state; /* its wait was classed by a `stat` that may be older than the wait */
    bool is_asleep;
    struct sleeper sleeper; /* while it is asleep */
};

/* Small and side by side, since every tick reads them all. */
struct member {
    int64_t next_visit;
    pid_t tid;
    struct thread *thread;
};

struct process {
    struct process_context *context;
    struct books *books;
    pid_t pid;
    int directory, task_directory;
    struct address_space *space;
    struct member *members; /* array, by tid */
    bool has_zombie_leader;
};

struct process *process_create(struct process_context *context, struct books *books, pid_t pid,
                               struct error *error)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    if (directory < 0 && errno == EMFILE) {
        access_lacks_descriptors(error);
        return NULL;
    }
    SCOPED(fd_close)
    int task_directory = openat(directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!access_check(directory, pid, error))
        return NULL;
    context->descriptors.spare -= PROCESS_DESCRIPTORS;
    struct process *process = NEW(struct process);
    *process = (struct process){
        .context = context,
        .books = books,
        .pid = pid,
        .directory = fd_take(&directory),
        .task_directory = fd_take(&task_directory),
        .space = address_space_create(context->modules),
    };
    return process;
}

static void pay_all(struct thread *thread, struct books *books)
{
    account_pay(&thread->account, books, STATE_RUNNING);
    account_pay(&thread->account, books, STATE_WAITING);
}

/* What it is still owed is dropped: it was on its way out, where it has no stack. */
static void destroy_thread(struct process_context *context, struct thread *thread)
{
    reader_forget(context->reader, &thread->subject);
    task_close(&thread->subject.task);
    free(thread);
}

void process_destroy(struct process *process)
{
    array_each(member, process->members)
        destroy_thread(process->context, member->thread);
    arrfree(process->members);
    address_space_destroy(process->space);
    close(process->task_directory);
    close(process->directory);
    process->context->descriptors.spare += PROCESS_DESCRIPTORS;
    free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

struct books *process_books(const struct process *process)
{
    return process->books;
}

int process_directory(const struct process *process)
{
    return process->directory;
}

struct code_map process_code(const struct process *process)
{
    return address_space_code(process->space);
}

/* `otherwise`, unless the thread's state says more than its system call does. */
static enum wait_kind wait_by_state(const struct subject *subject, enum wait_kind otherwise)
{
    char state = subject->stat.state;
    return state == 'D' ? WAIT_DISK : state == 'T' || state == 't' ? WAIT_STOPPED : otherwise;
}

/* A call that our stop has just interrupted may show only as a restart, with the same arguments. */
static enum wait_kind wait_by_call(struct thread *thread, const struct system_call *call)
{
    if (!call)
        return WAIT_UNKNOWN;
    enum wait_kind kind = system_call_wait_kind(thread->subject.task.tid, call);
    uint64_t arguments = hash_bytes(call->arguments, sizeof call->arguments);
    if (kind != WAIT_UNKNOWN || arguments != thread->last_arguments)
        thread->last_kind = kind;
    thread->last_arguments = arguments;
    return thread->last_kind;
}

/* `stat` is costly, so it is read afresh only where D or a stop is likely. */
static void note_wait(struct thread *thread, const struct reading *reading)
{
    struct subject *subject = &thread->subject;
    enum wait_kind kind = wait_by_call(thread, reading->call);
    bool is_likely = kind == WAIT_FILE || kind == WAIT_UNKNOWN || wait_by_state(subject, WAIT_NONE);
    if (is_likely)
        subject_refresh(subject, 0);
    bool is_our_stop = reading->is_answer && subject->stat.state == 't';
    thread->account.wait = is_our_stop ? kind : wait_by_state(subject, kind);
    thread->doubts_state = !is_likely;
}

static void confirm_wait(struct thread *thread, const struct books *books)
{
    if (!thread->doubts_state || books->clock.ticks - thread->account.idle_since < LASTING_WAIT)
        return;
    thread->doubts_state = false;
    if (subject_refresh(&thread->subject, 0))
        thread->account.wait = wait_by_state(&thread->subject, thread->account.wait);
}

static void note_sleep(struct thread *thread, const struct reading *reading, int64_t now)
{
    /* A stop puts it on a CPU twice, or once more if it is preempted. */
    enum { ARRIVALS_PER_STOP = 3 };
    struct sleeper *sleeper = &thread->sleeper;
    const struct system_call *call = reading->call;
    uint64_t arrivals = thread->subject.mark.arrivals;
    bool was_asleep = thread->is_asleep;
    thread->is_asleep = call && reading->snapshot;
    if (!thread->is_asleep)
        return;
    bool is_parked =
        was_asleep && memcmp(call->arguments, sleeper->call.arguments, sizeof call->arguments) == 0;
    if (!is_parked)
        sleeper->parked_since = now;
    if (!is_parked || !arrivals ||
        arrivals - sleeper->arrivals > (reading->is_answer ? ARRIVALS_PER_STOP : 0))
        sleeper->still_since = now;
    sleeper->call = *call;
    sleeper->sp = reading->snapshot->registers.values[REGISTER_SP];
    sleeper->arrivals = arrivals;
}

void process_list_sleepers(const struct process *process, struct sleepers *sleepers)
{
    arrput(sleepers->pids, process->pid);
    array_each(member, process->members) {
        if (!member->thread->is_asleep)
            continue;
        struct sleeper sleeper = member->thread->sleeper;
        sleeper.pid = process->pid;
        sleeper.tid = member->tid;
        sleeper.kind = member->thread->account.wait;
        if (process->context->visits_all && sleeper.kind != WAIT_DISK)
            sleeper.arrivals = 0;
        arrput(sleepers->threads, sleeper);
    }
}

void process_deliver(void *context, struct subject *subject, const struct reading *reading)
{
    (void)context;
    struct thread *thread = (struct thread *)subject;
    struct books *books = thread->books;
    struct account *account = &thread->account;
    account->stack = tally_add_walk(books->tally, subject->space, &reading->walk, reading->kernel);
    account->walk_end = reading->walk.end;
    thread->met_unknown_code_at = reading->walk.met_unknown_code ? clock_now() : 0;
    memcpy(account->name, subject->stat.name, sizeof account->name);
    if (!reading->is_answer || account->owed_waiting.periods > 0) {
        note_wait(thread, reading);
        note_sleep(thread, reading, books_now(books));
    }
    if (reading->is_answer)
        pay_all(thread, books);
}

static void note_children(struct process_context *context, const struct thread *thread)
{
    SCOPED(array_free) pid_t *children = task_children(&thread->subject.task);
    array_each(child, children)
        arrput(context->children, *child);
}

/* False if the thread has gone. */
static bool visit(struct process *process, struct member *member)
{
    struct process_context *context = process->context;
    struct books *books = process->books;
    struct thread *thread = member->thread;
    struct account *account = &thread->account, before = *account;

    /* Else a sleeper would keep a stack that was cut short by stale maps. */
    if (thread->met_unknown_code_at &&
        address_space_changed_since(process->space, member->tid, thread->met_unknown_code_at))
        thread->subject.mark = (struct run_mark){0};

    /* One long sleeper in eight is asked whether it has been woken and is starved of CPU. */
    bool trusts_sleep =
        books->clock.ticks - account->idle_since > LONGEST_STRIDE && books->clock.ticks % 8;
    struct look look = reader_look(context->reader, &thread->subject, trusts_sleep);
    if (look.result == LOOK_UNCHANGED) {
        if (look.state == STATE_WAITING)
            confirm_wait(thread, books);
        int64_t stride = account->stride;
        subject_refresh(&thread->subject, MIN(context->name_age * stride * stride, OLDEST_NAME));
        memcpy(account->name, thread->subject.stat.name, sizeof account->name);
    }
    account_visited(account, &before, books, look);
    if (look.result == LOOK_GONE)
        return false;
    thread->is_asleep &= look.state == STATE_WAITING;

    /* A probe's answer is still to come even if the thread has gone to sleep first. */
    if (look.result != LOOK_PENDING)
        account_pay(account, books, STATE_WAITING);
    if (look.result != LOOK_PENDING && thread->subject.pending != PENDING_PROBE)
        account_pay(account, books, STATE_RUNNING);

    if (context->follows_children && look.result != LOOK_UNCHANGED)
        note_children(context, thread);
    int64_t longest_stride =
        context->visits_all ? 1
                            : MIN(arrlen(process->members) / context->idle_visits, LONGEST_STRIDE);
    member->next_visit = account_plan_visit(account, books, longest_stride);
    return true;
}

/* Gives whether any thread had gone. */
static bool visit_those_due(struct process *process)
{
    int64_t tick = process->books->clock.ticks;
    size_t kept = 0, count = arrlenu(process->members);
    for (size_t i = 0; i < count; i++) {
        struct member *member = &process->members[i];
        if (member->next_visit > tick || visit(process, member))
            process->members[kept++] = *member;
        else
            destroy_thread(process->context, member->thread);
    }
    if (kept < count)
        arrsetlen(process->members, kept);
    return kept < count;
}

static int by_tid(const void *left, const void *right)
{
    return COMPARE(((const struct member *)left)->tid, ((const struct member *)right)->tid);
}

static void add_thread(struct process *process, pid_t tid)
{
    struct process_context *context = process->context;
    SCOPED(pointer_free) struct thread *thread = NEW(struct thread);
    struct task task = task_open(process->task_directory, tid, &context->descriptors);
    if (!subject_open(&thread->subject, task, process->space))
        return;
    thread->subject.leader = process->pid;
    thread->books = process->books;
    thread->account = account_open(process->books, process->pid, tid);
    memcpy(thread->account.name, thread->subject.stat.name, sizeof thread->account.name);
    if (!address_space_code(process->space).count)
        address_space_refresh(process->space, tid);

    /* At once, since many threads are short-lived. */
    struct member member = {.tid = tid, .thread = TAKE(thread)};
    if (visit(process, &member)) {
        arrput(process->members, member);
        context->threads_seen++;
    } else {
        destroy_thread(context, member.thread);
    }
}

static void compare_with_listing(struct process *process)
{
    SCOPED(array_free) pid_t *tids = proc_list(process->task_directory, ".");
    array_sort(tids, proc_compare_ids);
    size_t known = arrlenu(process->members), listed = 0;
    for (size_t i = 0; i < known; i++) {
        while (listed < arrlenu(tids) && tids[listed] < process->members[i].tid)
            add_thread(process, tids[listed++]);
        struct member *member = &process->members[i];
        if (listed < arrlenu(tids) && tids[listed] == member->tid) {
            listed++;
        } else {
            /* Probably gone, but a listing can skip threads while others exit. */
            account_expect_visit(&member->thread->account, process->books);
            member->next_visit = 0;
        }
    }
    while (listed < arrlenu(tids))
        add_thread(process, tids[listed++]);
    if (arrlenu(process->members) > known)
        array_sort(process->members, by_tid);

    struct proc_stat leader;
    process->has_zombie_leader = arrlenu(tids) > arrlenu(process->members) &&
                                 proc_read_stat(process->directory, "stat", &leader) &&
                                 leader.state == 'Z';
}

bool process_tick(struct process *process)
{
    bool lost_one = visit_those_due(process);
    struct stat listing = {0};
    fstat(process->task_directory, &listing);
    /* The directory has a link for each thread. One that is exiting is no member, and a new one
     * may take its place at any time, so the count is compared with ours and not with the last. */
    size_t expected = DIRECTORY_LINKS + arrlenu(process->members) + process->has_zombie_leader;
    if (lost_one || listing.st_nlink != expected || !arrlenu(process->members))
        compare_with_listing(process);
    return arrlenu(process->members) || !proc_has_ended(process->directory);
}

void process_settle(struct process *process)
{
    struct books *books = process->books;
    array_each(member, process->members) {
        pay_all(member->thread, books);
        account_catch_up(&member->thread->account, books, books->clock);
    }
}

void process_carry_over(struct process *process, struct tally *next)
{
    array_each(member, process->members) {
        struct account *account = &member->thread->account;
        account->stack = tally_adopt_stack(next, process->books->tally, account->stack);
    }
}
