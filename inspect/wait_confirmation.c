#include "inspect/wait_confirmation.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "base/duration.h"
#include "inspect/lock_moment.h"
#include "inspect/thread_stillness.h"
#include "inspect/wait_graph.h"
#include "inspect/waits/java_waits.h"
#include "inspect/waits/python_waits.h"
#include "inspect/waits/waits.h"
#include "target/live/process.h"

/* Time for a wake-up that is on its way to arrive. */
#define SETTLING_TIME (10 * MILLISECOND)

enum { MOST_ATTEMPTS = 12 };

struct held_up_thread {
    const struct inspected_process *process;
    const struct inspected_thread *thread;
    struct run_mark mark;
};

static struct held_up_thread *find_held_up_threads(const struct inspected_process **processes)
{
    struct held_up_thread *waiters = NULL;
    array_each(process, processes)
        array_each(thread, (*process)->threads) {
            const struct dump_wait *wait = &thread->entry->wait;
            if (wait->holders || wait->is_refused || wait->is_private)
                arrput(waiters, ((struct held_up_thread){.process = *process, .thread = thread}));
        }
    return waiters;
}

/* Whether there would be more to report than root causes, supposing that no waiter has run. */
static bool is_worth_confirming(struct dump *dump, const struct held_up_thread *waiters)
{
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged = true;
    wait_graph_analyze(dump);
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged = false;
    bool needs_signal = false;
    array_each(process, dump->processes)
        needs_signal |= process->needs_signal;
    return needs_signal || (dump->causes && dump->causes->kind != CAUSE_HOLDER);
}

static bool has_holder(const struct dump_wait *wait, const struct dump_holder *holder)
{
    array_each(other, wait->holders)
        if (other->pid == holder->pid && other->tid == holder->tid)
            return true;
    return false;
}

/* Unlike a pipe's end or a child, a file lock passes from one process to another. */
static void keep_file_lock_holders(struct dump_wait *wait, const struct dump_wait *again)
{
    size_t before = arrlenu(wait->holders);
    for (size_t i = before; i-- > 0;)
        if (!has_holder(again, &wait->holders[i]))
            arrdel(wait->holders, i);
    for (size_t i = arrlenu(wait->held_locks); i-- > 0;)
        if (!has_holder(again, &(struct dump_holder){.pid = wait->held_locks[i].pid}))
            arrdel(wait->held_locks, i);
    if (arrlenu(wait->holders) == 0) {
        arrfree(wait->holders);
        arrfree(wait->held_locks);
        wait->changes_hands = wait->has_other_ways_out = true;
    }
}

static bool is_at_java_lock(const struct held_up_thread *waiter)
{
    return waiter->thread->runtime_wait.java_lock.kind;
}

static void look_up_again(struct waits *waits, const struct held_up_thread *waiter)
{
    struct dump_thread *entry = waiter->thread->entry;
    struct dump_wait *wait = &entry->wait;
    if (is_at_java_lock(waiter)) {
        entry->is_unchanged &= java_waits_wants_same_lock(waiter->process, waiter->thread);
        return;
    }
    if (wait->call_number == SYS_futex && waiter->thread->lock.holder.pid) {
        entry->is_unchanged &= !wait->holders || lock_moment_still_holds(waiter->thread);
        return;
    }
    if (wait->call_number == SYS_futex && !wait->holders)
        return;
    SCOPED(dump_wait_clear) struct dump_wait again = {0};
    if (entry->is_unchanged)
        again = waits_describe(waits, waiter->process, waiter->thread);
    entry->is_unchanged &= arrlenu(again.holders) == arrlenu(wait->holders);
    array_each(holder, wait->holders)
        entry->is_unchanged &= has_holder(&again, holder);
    if (wait->kind == WAIT_FILE_LOCK)
        keep_file_lock_holders(wait, &again);
}

/* A thread may have started another after the listing, and then blocked. */
static bool has_unread_threads(const struct dump *dump, const struct dump_process *process)
{
    struct proc_stat leader;
    if (!process_read_thread_stat(process->pid, process->pid, &leader))
        return true;
    bool has_dead_leader = leader.is_exiting && !dump_find_thread(dump, process->pid, NULL);
    return (size_t)leader.threads > arrlenu(process->threads) + has_dead_leader;
}

/* Such a thread keeps waking, but gets no further while the GIL's holder sleeps. */
static bool wants_gil(const struct held_up_thread *waiter)
{
    const struct dump_thread *entry = waiter->thread->entry;
    return entry->wait.kind == WAIT_GIL && entry->wait.holders &&
           python_waits_wants_gil(waiter->process, entry->tid);
}

static void confirm(struct dump *dump, struct held_up_thread *waiters, bool is_for_verdict,
                    const struct debug_search *search)
{
    struct timespec pause = duration_to_timespec(SETTLING_TIME);
    if (is_for_verdict)
        nanosleep(&pause, NULL);
    array_each(waiter, waiters)
        waiter->thread->entry->is_unchanged =
            is_at_java_lock(waiter)
                ? task_peek_mark(waiter->thread->entry->tid, &waiter->mark)
                : wants_gil(waiter) || thread_is_as_read(waiter->thread, &waiter->mark);

    OWNED(waits) *waits = waits_create(dump, search);
    array_each(waiter, waiters)
        look_up_again(waits, waiter);
    array_each(process, dump->processes)
        process->has_unread_threads = is_for_verdict && has_unread_threads(dump, process);
    array_each(waiter, waiters) {
        struct dump_thread *entry = waiter->thread->entry;
        entry->is_unchanged =
            is_for_verdict && entry->is_unchanged &&
            (wants_gil(waiter) || thread_has_slept(entry->tid, waiter->mark.arrivals));
    }
}

/* One waiter for each Java monitor wakes on a timer to look at it, and so may run in a deadlock
 * too. */
static bool has_woken_at_java_lock(const struct held_up_thread *waiters)
{
    array_each(waiter, waiters)
        if (is_at_java_lock(waiter) && !waiter->thread->entry->is_unchanged)
            return true;
    return false;
}

void wait_confirmation_run(struct dump *dump, const struct inspected_process **processes,
                           const struct debug_search *search)
{
    SCOPED(array_free) struct held_up_thread *all = find_held_up_threads(processes);
    SCOPED(array_free) struct held_up_thread *waiters = NULL;
    bool is_for_verdict = is_worth_confirming(dump, all);
    array_each(waiter, all)
        if (is_for_verdict || waiter->thread->entry->wait.kind == WAIT_FILE_LOCK)
            arrput(waiters, *waiter);
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        confirm(dump, waiters, is_for_verdict, search);
        if (!is_for_verdict || !has_woken_at_java_lock(waiters))
            return;
    }
}
