#include "inspect/runtime_locks.h"

#include "base/array.h"
#include "inspect/thread_stillness.h"

static bool has_slept(const struct inspected_thread *thread)
{
    return thread->remote.source || thread_has_slept(thread->remote.tid, thread->arrivals);
}

static uint64_t lock_of(const struct inspected_thread *thread)
{
    return thread->runtime_wait.java_lock.kind ? thread->runtime_wait.lock : 0;
}

static int by_lock(const void *left, const void *right)
{
    return COMPARE(lock_of(*(struct inspected_thread *const *)left),
                   lock_of(*(struct inspected_thread *const *)right));
}

/* An array, with those of one lock together. */
static struct inspected_thread **list_waiters(struct inspected_thread **threads)
{
    struct inspected_thread **waiters = NULL;
    array_each(thread, threads)
        if (lock_of(*thread))
            arrput(waiters, *thread);
    array_sort(waiters, by_lock);
    return waiters;
}

static size_t end_of_queue(struct inspected_thread **waiters, size_t first)
{
    size_t end = first;
    while (end < arrlenu(waiters) && lock_of(waiters[end]) == lock_of(waiters[first]))
        end++;
    return end;
}

static pid_t read_holder(struct runtime *runtime, const struct inspected_thread *waiter)
{
    return runtime_holder(runtime, waiter->remote.tid, &waiter->runtime_wait);
}

bool runtime_locks_mark_moved(struct inspected_thread **threads)
{
    SCOPED(array_free) struct inspected_thread **waiters = list_waiters(threads);
    array_each(waiter, waiters)
        (*waiter)->is_outdated = !has_slept(*waiter);
    return waiters;
}

void runtime_locks_open(struct runtime *runtime, struct inspected_thread **threads)
{
    SCOPED(array_free) struct inspected_thread **waiters = list_waiters(threads);
    for (size_t first = 0, end; first < arrlenu(waiters); first = end) {
        end = end_of_queue(waiters, first);
        pid_t holder = read_holder(runtime, waiters[first]);
        for (size_t i = first; i < end; i++)
            waiters[i]->runtime_lock = (struct runtime_lock){.holder = holder};
        array_each(thread, threads)
            if (holder && (*thread)->runtime.inner_tid == holder)
                (*thread)->is_outdated = !has_slept(*thread);
    }
}

bool runtime_locks_close(struct runtime *runtime, struct inspected_thread **threads)
{
    SCOPED(array_free) struct inspected_thread **waiters = list_waiters(threads);
    bool are_all_settled = true;
    for (size_t first = 0, end; first < arrlenu(waiters); first = end) {
        end = end_of_queue(waiters, first);
        pid_t holder = read_holder(runtime, waiters[first]);
        bool is_settled = true;
        for (size_t i = first; is_settled && i < end; i++)
            is_settled = waiters[i]->runtime_lock.holder == holder &&
                         waiters[i]->runtime.inner_tid != holder && has_slept(waiters[i]);
        for (size_t i = first; !is_settled && i < end; i++)
            waiters[i]->runtime_lock = (struct runtime_lock){.changes_hands = true};
        are_all_settled &= is_settled;
    }
    return are_all_settled;
}
