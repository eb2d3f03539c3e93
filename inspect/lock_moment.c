#include "inspect/lock_moment.h"

#include "base/array.h"
#include "inspect/thread_stillness.h"
#include "inspect/waits/lock_owners.h"
#include "inspect/waits/wait_peek.h"

/* After so many, one waiter for each lock is enough. A cycle needs each of its own. */
enum { ATTEMPTS_FOR_ALL = 5 };

/* A thread that was blocked on what may be a lock when the attempt began. */
struct queued {
    struct sleeper sleeper; /* with its arrivals then */
    struct inspected_thread *thread;
    size_t lock;
    bool is_as_read, has_slept;
};

struct lock {
    struct sleeper waiter;
    struct glibc_object object;
    struct dump_holder holder; /* zero if unknown */
    struct inspected_thread *thread;
    uint64_t arrivals;   /* the holder's, if it was blocked where it was read; else 0 */
    bool has_old_waiter; /* since the last attempt, so that all who are ahead of it were seen */
    bool has_sleeper, has_woken_waiter, is_proven;
};

struct lock_moment {
    int attempts;
    struct lock_owners *owners;
    struct queued *queued, *queued_before; /* arrays, by tid */
    struct lock *locks;                    /* array */
    struct interner keys;                  /* numbered as `locks` */
};

struct lock_moment *lock_moment_create(void)
{
    struct lock_moment *moment = NEW(struct lock_moment);
    moment->owners = lock_owners_create();
    return moment;
}

void lock_moment_destroy(struct lock_moment *moment)
{
    lock_owners_destroy(moment->owners);
    arrfree(moment->queued);
    arrfree(moment->queued_before);
    arrfree(moment->locks);
    interner_clear(&moment->keys);
    free(moment);
}

static struct sleeper sleeper_as_read(const struct inspected_thread *thread)
{
    struct system_call call = system_call_original(thread->remote.tid, &thread->call);
    return (struct sleeper){thread->remote.tid, thread->remote.pid,
                            system_call_traits(call.number)->wait, call,
                            .sp = thread->snapshot.registers.values[REGISTER_SP]};
}

/* The first attempt looks only at those that were read in such a wait, which is usually enough. */
static bool find_queued(const struct lock_moment *moment, struct inspected_thread *thread,
                        struct queued *queued)
{
    *queued = (struct queued){sleeper_as_read(thread), .thread = thread};
    bool was_queued = wait_peek_may_be_lock(&queued->sleeper);
    struct run_mark mark = {0};
    queued->is_as_read = was_queued && thread_is_as_read(thread, &mark);
    if (!queued->is_as_read && moment->attempts > 1) {
        was_queued = task_peek_mark(thread->remote.tid, &mark) &&
                     wait_peek_at_thread(thread->remote.tid, &queued->sleeper) &&
                     wait_peek_may_be_lock(&queued->sleeper);
        queued->sleeper.pid = thread->remote.pid;
    }
    queued->sleeper.arrivals = mark.arrivals;
    return was_queued;
}

static size_t lock_at(struct lock_moment *moment, const struct sleeper *waiter)
{
    /* An rwlock has several futexes, and processes map a shared lock at different addresses. Their
     * queues then count apart, which lock_moment_close() allows for. */
    uint64_t key[] = {(uint64_t)waiter->pid, waiter->call.arguments[0]};
    size_t id = interner_add(&moment->keys, key, sizeof key);
    if (id == arrlenu(moment->locks))
        arrput(moment->locks, ((struct lock){.waiter = *waiter}));
    return id;
}

static int compare_with_thread(const void *tid, const void *thread)
{
    return COMPARE(*(const pid_t *)tid, (*(struct inspected_thread *const *)thread)->remote.tid);
}

static void read_holder(struct lock_moment *moment, struct lock *lock,
                        struct inspected_thread **threads)
{
    lock->object = wait_peek_at_lock(&lock->waiter);
    struct dump_holder waiter = {lock->waiter.pid, .tid = lock->waiter.tid};
    lock->holder = lock_owners_find_holder(moment->owners, waiter, &lock->object);
    /* A join has one holder for good, and says nothing of its stack. */
    if (lock->holder.is_gone || lock->object.kind == WAIT_JOIN)
        return;
    struct inspected_thread **found = array_find(threads, &lock->holder.tid, compare_with_thread);
    lock->thread = found ? *found : NULL;
    struct run_mark mark;
    if (lock->thread && thread_is_as_read(lock->thread, &mark))
        lock->arrivals = mark.arrivals;
    else if (lock->thread && moment->attempts > 1)
        lock->thread->is_outdated = true;
}

pid_t *lock_moment_open(struct lock_moment *moment, struct inspected_thread **threads)
{
    moment->attempts++;
    arrfree(moment->queued_before);
    moment->queued_before = TAKE(moment->queued);
    array_clear(moment->locks);
    interner_clear(&moment->keys);
    array_each(thread, threads) {
        (*thread)->lock = (struct found_lock){0};
        struct queued queued;
        if (!find_queued(moment, *thread, &queued))
            continue;
        queued.lock = lock_at(moment, &queued.sleeper);
        const struct queued *before =
            array_find(moment->queued_before, &queued.sleeper.tid, proc_compare_ids);
        moment->locks[queued.lock].has_old_waiter |=
            before && before->sleeper.arrivals == queued.sleeper.arrivals;
        arrput(moment->queued, queued);
    }
    pid_t *others = NULL;
    array_each(lock, moment->locks) {
        read_holder(moment, lock, threads);
        if (lock->holder.pid && !lock->holder.is_gone && !lock->thread &&
            lock->object.kind != WAIT_JOIN)
            arrput(others, lock->holder.pid);
    }
    return others;
}

static bool has_same_owner(const struct glibc_object *one, const struct glibc_object *other)
{
    return one->kind == other->kind && one->owner == other->owner &&
           one->owner_has_exited == other->owner_has_exited;
}

/* Whether the holder's stack is from a time when it held the lock. */
static bool has_kept_lock(const struct lock_moment *moment, const struct lock *lock)
{
    if (!lock->thread)
        return true;
    if (lock->arrivals)
        return thread_has_slept(lock->thread->remote.tid, lock->arrivals);
    bool has_woken_waiter = false;
    array_each(other, moment->locks)
        has_woken_waiter |= other->holder.tid == lock->holder.tid && other->has_woken_waiter;
    return lock->has_old_waiter && !has_woken_waiter;
}

bool lock_moment_close(struct lock_moment *moment)
{
    array_each(lock, moment->locks) {
        struct glibc_object again =
            lock->holder.pid ? wait_peek_at_lock(&lock->waiter) : lock->object;
        lock->is_proven = has_same_owner(&lock->object, &again);
    }
    array_each(queued, moment->queued) {
        queued->has_slept = thread_has_slept(queued->sleeper.tid, queued->sleeper.arrivals);
        moment->locks[queued->lock].has_woken_waiter |= !queued->has_slept;
        moment->locks[queued->lock].has_sleeper |= queued->has_slept && queued->is_as_read;
    }
    bool is_settled = true;
    array_each(lock, moment->locks) {
        lock->is_proven = lock->is_proven && lock->has_sleeper && has_kept_lock(moment, lock);
        /* With no owner and waiters that wake, it may be between two holders. */
        is_settled &= lock->is_proven && (lock->holder.pid || !lock->has_woken_waiter);
    }
    array_each(queued, moment->queued) {
        const struct lock *lock = &moment->locks[queued->lock];
        bool is_proven = lock->is_proven && queued->has_slept && queued->is_as_read &&
                         (lock->holder.pid || !lock->has_woken_waiter);
        queued->thread->lock = is_proven ? (struct found_lock){lock->object, lock->holder, false}
                                         : (struct found_lock){.changes_hands = true};
        is_settled &= is_proven || moment->attempts >= ATTEMPTS_FOR_ALL;
    }
    array_each(queued, moment->queued)
        queued->thread->is_outdated = !is_settled && !queued->is_as_read;
    return is_settled;
}

bool lock_moment_still_holds(const struct inspected_thread *thread)
{
    struct sleeper sleeper = sleeper_as_read(thread);
    struct glibc_object now = wait_peek_at_lock(&sleeper);
    return has_same_owner(&thread->lock.object, &now);
}
