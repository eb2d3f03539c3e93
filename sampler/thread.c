#include "sampler/thread.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"

enum { LONGEST_STRIDE = 64 };

#define OLDEST_NAME (30 * SECOND)

/* A wait that lasts this many ticks is worth one more read of `stat`. */
enum { LASTING_WAIT = 3 };

struct thread {
    struct subject subject; /* first, so that the reader's pointer is also ours */
    struct account account;
    struct books *books;
    struct process_context *context;
    int64_t met_unknown_code_at; /* in its last stack, or 0 */
    uint64_t last_arguments;     /* hashed, of the last call that it was blocked in */
    enum wait_kind last_kind;
    bool doubts_state; /* its wait was classed by a `stat` that may be older than the wait */
    bool is_asleep;
    struct sleeper sleeper; /* while it is asleep */
};

struct thread *thread_create(struct process_context *context, struct books *books, pid_t pid,
                             struct task task, struct address_space *space)
{
    struct thread *thread = NEW(struct thread);
    thread->subject = (struct subject){.task = task, .space = space};
    thread->account = account_open(books, pid, task.tid);
    thread->books = books;
    thread->context = context;
    return thread;
}

/* What it is still owed is dropped: it was on its way out, where it has no stack. */
void thread_destroy(struct thread *thread)
{
    reader_forget(thread->context->reader, &thread->subject);
    task_close(&thread->subject.task);
    free(thread);
}

static void pay_all(struct thread *thread)
{
    account_pay(&thread->account, thread->books, STATE_RUNNING);
    account_pay(&thread->account, thread->books, STATE_WAITING);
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

void thread_list_if_asleep(const struct thread *thread, struct sleepers *sleepers)
{
    if (!thread->is_asleep)
        return;
    struct sleeper sleeper = thread->sleeper;
    sleeper.pid = thread->account.pid;
    sleeper.tid = thread->account.tid;
    sleeper.kind = thread->account.wait;
    if (thread->context->visits_all && sleeper.kind != WAIT_DISK)
        sleeper.arrivals = 0;
    arrput(sleepers->threads, sleeper);
}

void thread_deliver(void *context, struct subject *subject, const struct reading *reading)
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
        pay_all(thread);
}

static void note_children(struct process_context *context, const struct thread *thread)
{
    SCOPED(array_free) pid_t *children = task_children(&thread->subject.task);
    array_each(child, children)
        arrput(context->children, *child);
}

bool thread_glance_finds_asleep(struct thread *thread)
{
    struct blocked_place place;
    if (task_read_activity(&thread->subject.task, &place) != ACTIVITY_BLOCKED)
        return false;
    account_glanced(&thread->account, thread->books);
    return true;
}

static bool open_subject(struct thread *thread)
{
    struct subject *subject = &thread->subject;
    if (!subject_open(subject, subject->task, subject->space))
        return false;
    subject->leader = thread->account.pid;
    memcpy(thread->account.name, subject->stat.name, sizeof thread->account.name);
    if (!address_space_code(subject->space).count)
        address_space_refresh(subject->space, subject->task.tid);
    return true;
}

static struct look look_at(struct thread *thread)
{
    struct subject *subject = &thread->subject;
    struct account *account = &thread->account;
    int64_t tick = thread->books->clock.ticks, stride = account->stride;

    /* Else a sleeper would keep a stack that was cut short by stale maps. */
    if (thread->met_unknown_code_at &&
        address_space_changed_since(subject->space, account->tid, thread->met_unknown_code_at))
        subject->mark = (struct run_mark){0};

    /* One long sleeper in eight is asked whether it has been woken and is starved of CPU. */
    bool trusts_sleep = tick - account->idle_since > LONGEST_STRIDE && tick % 8;
    struct look look = reader_look(thread->context->reader, subject, trusts_sleep);
    if (look.result == LOOK_UNCHANGED) {
        if (look.state == STATE_WAITING)
            confirm_wait(thread, thread->books);
        subject_refresh(subject, MIN(thread->context->name_age * stride * stride, OLDEST_NAME));
        memcpy(account->name, subject->stat.name, sizeof account->name);
    }
    return look;
}

int64_t thread_visit(struct thread *thread, size_t threads)
{
    struct process_context *context = thread->context;
    struct books *books = thread->books;
    bool is_first = account_is_new(&thread->account);
    if (is_first && !open_subject(thread))
        return THREAD_GONE;
    struct account *account = &thread->account, before = *account;
    struct look look = look_at(thread);
    account_visited(account, &before, books, look);
    if (look.result == LOOK_GONE)
        return THREAD_GONE;
    context->threads_seen += is_first;
    thread->is_asleep &= look.state == STATE_WAITING;

    /* A probe's answer is still to come even if the thread has gone to sleep first. */
    if (look.result != LOOK_PENDING)
        account_pay(account, books, STATE_WAITING);
    if (look.result != LOOK_PENDING && thread->subject.pending != PENDING_PROBE)
        account_pay(account, books, STATE_RUNNING);

    if (context->follows_children && look.result != LOOK_UNCHANGED)
        note_children(context, thread);
    int64_t longest_stride =
        context->visits_all ? 1 : MIN((int64_t)threads / context->idle_visits, LONGEST_STRIDE);
    return account_plan_visit(account, books, longest_stride);
}

void thread_expect_visit(struct thread *thread)
{
    account_expect_visit(&thread->account, thread->books);
}

void thread_settle(struct thread *thread)
{
    pay_all(thread);
    account_catch_up(&thread->account, thread->books, thread->books->clock);
}

void thread_carry_over(struct thread *thread, struct tally *next)
{
    thread->account.stack = tally_adopt_stack(next, thread->books->tally, thread->account.stack);
}
