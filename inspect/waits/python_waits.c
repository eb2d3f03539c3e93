#include "inspect/waits/python_waits.h"

#include <signal.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "inspect/thread_stillness.h"
#include "inspect/waits/wait_peek.h"
#include "profile/language.h"
#include "runtime/python/locks.h"
#include "target/live/signals.h"

static const struct inspected_thread *find_thread(const struct inspected_process *process,
                                                  pid_t inner_tid)
{
    if (!inner_tid)
        return NULL;
    array_each(thread, process->threads)
        if ((thread->runtime.python.inner_tid ?: thread->entry->tid) == inner_tid)
            return thread;
    return NULL;
}

static void set_holder(struct dump_wait *wait, const struct inspected_process *process,
                       const struct inspected_thread *holder)
{
    struct dump_holder gone = {.is_gone = true};
    arrput(wait->holders,
           holder ? ((struct dump_holder){process->entry->pid, .tid = holder->entry->tid}) : gone);
    wait->needs_all_holders = true;
}

static bool is_in_gil(const struct inspected_process *process, const struct system_call *call)
{
    return system_call_may_be_futex(call) &&
           python_gil_at(runtime_python(process->runtime), call->arguments[0]);
}

bool python_waits_wants_gil(const struct inspected_process *process, pid_t tid)
{
    enum { TRIES = 20 };
    struct sleeper sleeper = {0};
    struct timespec pause = duration_to_timespec(200 * MICROSECOND);
    for (int i = 0; i < TRIES && wait_peek_at_thread(tid, &sleeper) && !sleeper.kind; i++)
        nanosleep(&pause, NULL);
    return sleeper.kind == WAIT_FUTEX && is_in_gil(process, &sleeper.call);
}

static bool has_slept(const struct inspected_thread *thread)
{
    return thread->remote.source || thread_has_slept(thread->entry->tid, thread->arrivals);
}

static void describe_gil(const struct inspected_process *process, pid_t tid, uint64_t gil,
                         struct dump_wait *wait)
{
    dump_wait_clear(wait);
    /* Its timeout only makes it ask again. */
    *wait = (struct dump_wait){WAIT_GIL, OPERATION_GIL, .is_private = true, .is_lock = true};
    const struct inspected_thread *holder =
        find_thread(process, python_gil_holder(runtime_python(process->runtime), tid, gil));
    wait->has_other_ways_out = wait->changes_hands =
        !holder || is_in_gil(process, &holder->call) ||
        (holder->entry->state != DUMP_RUNNING && !has_slept(holder));
    if (!wait->changes_hands)
        set_holder(wait, process, holder);
}

static bool is_in_threading(const struct dump_frame *frame, const char *class, const char *method)
{
    SCOPED(pointer_free) char *qualified = memory_format("%s.%s", class, method);
    return frame->file && strcmp(text_base_name(frame->file), "threading.py") == 0 &&
           (strcmp(frame->function, method) == 0 || strcmp(frame->function, qualified) == 0);
}

/* The standard library's function that the program called, such as "Event.wait"; or NULL. */
static const char *library_call(struct dump *dump, const struct inspected_thread *thread)
{
    const struct dump_frame *call = NULL;
    array_each(placed, thread->language) {
        if (!placed->frame.file ||
            !language_is_standard(CODE_PYTHON, placed->frame.function, placed->frame.file) ||
            is_in_threading(&placed->frame, "Thread", "run"))
            break;
        call = &placed->frame;
    }
    if (!call)
        return NULL;
    const char *module = text_base_name(call->file);
    if (*module == '_' || *module == '<' || strchr(call->function, '.'))
        return call->function;
    return dump_text(dump, "%.*s.%s", (int)strcspn(module, "."), module, call->function);
}

/* A condition, and so an event, a semaphore or a queue, waits on a lock that it made and took. */
static bool is_in_condition(const struct inspected_thread *thread)
{
    return is_in_threading(&thread->language->frame, "Condition", "wait");
}

static void find_owner(const struct inspected_process *process,
                       const struct inspected_thread *thread, uint64_t owner,
                       struct dump_wait *wait)
{
    const struct inspected_thread *holder =
        find_thread(process, glibc_thread_id(thread->remote, owner));
    array_each(other, process->threads)
        if (!holder && other->runtime.python.plan.layout &&
            other->runtime.python.plan.ident == owner)
            holder = other;
    /* The owner was read after the stacks. It held the lock then too if either has not run since.
     */
    wait->changes_hands = !owner || !(has_slept(thread) || (holder && has_slept(holder)));
    bool is_gone = !holder && glibc_thread_id(thread->remote, owner) <= 0;
    if (!wait->changes_hands && (holder || is_gone))
        set_holder(wait, process, holder);
}

static void describe_lock(struct dump *dump, const struct inspected_process *process,
                          const struct inspected_thread *thread, const struct python_lock *lock,
                          struct dump_wait *wait)
{
    wait->kind = WAIT_MUTEX;
    wait->operation = lock->kind == PYTHON_RLOCK ? OPERATION_RLOCK : OPERATION_LOCK;
    wait->is_lock = true;
    wait->on = *lock->name ? (struct wait_object){OBJECT_VARIABLE,
                                                  .name = dump_text(dump, "%s", lock->name)}
                           : (struct wait_object){OBJECT_ADDRESS, .number = lock->address};
    /* Anyone may release a Lock, also a signal's handler. Python itself handles SIGINT. */
    if (lock->kind == PYTHON_RLOCK)
        find_owner(process, thread, lock->owner, wait);
    else if (thread->remote.source)
        wait->has_other_ways_out = true; /* a core does not show the handlers */
    else
        wait->ending_signals = signals_handled(process->entry->pid) & ~signals_set_of(SIGINT);
}

void python_waits_describe(struct dump *dump, const struct inspected_process *process,
                           const struct inspected_thread *thread, const struct system_call *call,
                           struct dump_wait *wait)
{
    if (call->number != SYS_futex)
        return;
    pid_t tid = thread->entry->tid;
    uint64_t futex = call->arguments[0],
             gil = python_gil_at(runtime_python(process->runtime), futex);
    if (gil)
        describe_gil(process, tid, gil, wait);
    if (!thread->language || wait->is_lock ||
        (wait->kind != WAIT_SEMAPHORE && wait->kind != WAIT_FUTEX))
        return;
    struct python_lock lock =
        python_locks_find(thread->runtime.python.plan, thread->remote, &thread->snapshot, futex);
    const struct inspected_thread *joined = find_thread(
        process, python_joined_thread(runtime_python(process->runtime), tid, futex, lock.parked));
    const char *library = library_call(dump, thread);
    if (joined) {
        *wait = (struct dump_wait){WAIT_JOIN, OPERATION_FUTEX, .is_timed = wait->is_timed,
                                   .is_private = true, .is_lock = true};
        set_holder(wait, process, joined);
    } else if (lock.kind && !is_in_condition(thread)) {
        describe_lock(dump, process, thread, &lock, wait);
    } else if (library && (lock.kind || wait->kind == WAIT_SEMAPHORE)) {
        wait->kind = WAIT_CONDITION;
        wait->operation = OPERATION_LIBRARY_CALL;
        wait->on = (struct wait_object){OBJECT_VARIABLE, .name = library};
    }
}
