#include "inspect/lock_moment.h"

#include <linux/futex.h>
#include <sys/syscall.h>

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
    int since; /* the attempt from which it has slept */
    bool is_as_read, has_slept;
};

/* What all attempts have seen of a lock. */
struct history {
    bool is_read, has_changed_hands;
    uint32_t owner;
};

struct lock {
    struct history history;
    const struct queued *first; /* of those that have slept longest; NULL if none is queued */
    struct glibc_object object;
    struct dump_holder holder; /* zero if unknown */
    struct inspected_thread *thread;
    uint64_t arrivals; /* the holder's, if it was blocked where it was read; else 0 */
    bool will_wake;    /* at its next unlock */
    bool has_sleeper, has_woken_waiter, is_proven;
};

struct lock_moment {
    int attempts;
    struct lock_owners *owners;
    struct queued *queued; /* array, by tid */
    struct lock *locks;    /* array */
    struct interner keys;  /* numbered as `locks` */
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
    uint64_t key[] = {(uint64_t)waiter->pid, waiter->call.arguments[0]};
    size_t id = interner_add(&moment->keys, key, sizeof key);
    if (id == arrlenu(moment->locks))
        arrput(moment->locks, (struct lock){0});
    return id;
}

/* A descriptor for the memory lasts only until the maps are next read. */
static struct glibc_object read_lock(struct remote remote, const struct sleeper *waiter)
{
    SCOPED(fd_close) int mem_fd = remote.mem_fd < 0 ? -1 : remote_open_mem(remote.pid, remote.tid);
    remote.mem_fd = mem_fd;
    return wait_peek_guess_lock(remote, waiter);
}

static struct glibc_object read_and_note(struct lock *lock)
{
    const struct sleeper *waiter = &lock->first->sleeper;
    struct remote remote = {waiter->tid, lock->first->thread->remote.mem_fd, .pid = waiter->pid};
    struct glibc_object object = read_lock(remote, waiter);
    struct history *history = &lock->history;
    history->has_changed_hands |= history->is_read && history->owner != object.owner;
    history->is_read = true;
    history->owner = object.owner;
    return object;
}

static int compare_with_thread(const void *tid, const void *thread)
{
    return COMPARE(*(const pid_t *)tid, (*(struct inspected_thread *const *)thread)->remote.tid);
}

/* The kernel writes a waiter's id into a priority-inheriting mutex before it wakes that waiter. It
 * never lets a true owner wait for it. */
static bool is_being_handed_over(const struct lock *lock)
{
    const struct system_call *call = &lock->thread->call;
    uint32_t command = (uint32_t)call->arguments[1] & FUTEX_CMD_MASK;
    return call->number == SYS_futex && (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) &&
           call->arguments[0] == lock->first->sleeper.call.arguments[0];
}

static void read_holder(struct lock_moment *moment, struct lock *lock,
                        struct inspected_thread **threads)
{
    lock->object = read_and_note(lock);
    struct dump_holder waiter = {lock->first->sleeper.pid, .tid = lock->first->sleeper.tid};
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
        lock->will_wake = lock->thread->is_outdated =
            wait_peek_is_marked(lock->first->thread->remote, &lock->first->sleeper);
}

static void find_queues(struct lock_moment *moment, struct inspected_thread **threads)
{
    SCOPED(array_free) struct queued *earlier = TAKE(moment->queued);
    array_each(lock, moment->locks)
        *lock = (struct lock){.history = lock->history};
    array_each(thread, threads) {
        (*thread)->lock = (struct found_lock){0};
        struct queued queued;
        if (!find_queued(moment, *thread, &queued))
            continue;
        queued.lock = lock_at(moment, &queued.sleeper);
        const struct queued *before = array_find(earlier, &queued.sleeper.tid, proc_compare_ids);
        bool has_slept = before && before->sleeper.arrivals == queued.sleeper.arrivals;
        queued.since = has_slept ? before->since : moment->attempts;
        arrput(moment->queued, queued);
    }
    array_each(queued, moment->queued) {
        struct lock *lock = &moment->locks[queued->lock];
        if (!lock->first || queued->since < lock->first->since)
            lock->first = queued;
    }
}

pid_t *lock_moment_open(struct lock_moment *moment, struct inspected_thread **threads)
{
    moment->attempts++;
    find_queues(moment, threads);
    pid_t *others = NULL;
    array_each(lock, moment->locks) {
        if (lock->first)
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

/* Gives the holders that may have unlocked, as a sorted array. It goes by the holder, since an
 * rwlock has several futexes, and processes map a shared lock at different addresses. */
static pid_t *check_queues(struct lock_moment *moment)
{
    pid_t *holders = NULL;
    array_each(queued, moment->queued) {
        struct lock *lock = &moment->locks[queued->lock];
        queued->has_slept = thread_has_slept(queued->sleeper.tid, queued->sleeper.arrivals);
        lock->has_sleeper |= queued->has_slept && queued->is_as_read;
        /* An unlock wakes the head of the queue, so one that woke behind it has timed out. */
        bool is_behind = queued->since > lock->first->since + 1;
        if (queued->has_slept || (is_behind && wait_peek_is_timed(&queued->sleeper)))
            continue;
        lock->has_woken_waiter = true;
        arrput(holders, lock->holder.tid);
    }
    array_sort(holders, proc_compare_ids);
    return holders;
}

/* Whether the holder's stack is from a time when it held the lock. */
static bool has_kept_lock(const struct lock_moment *moment, const struct lock *lock,
                          const pid_t *unlockers)
{
    if (!lock->thread)
        return true;
    if (is_being_handed_over(lock))
        return false;
    if (lock->arrivals)
        return thread_has_slept(lock->holder.tid, lock->arrivals);
    /* Only if the first waiter was there before this attempt have all ahead of it been seen. */
    return lock->will_wake && lock->first->since < moment->attempts &&
           !array_find(unlockers, &lock->holder.tid, proc_compare_ids);
}

/* One that keeps timing out never sleeps throughout, but then the lock has had one owner. */
static bool is_proven_for(const struct lock_moment *moment, const struct queued *queued)
{
    const struct lock *lock = &moment->locks[queued->lock];
    bool is_retrying = moment->attempts >= ATTEMPTS_FOR_ALL && !lock->history.has_changed_hands &&
                       wait_peek_is_timed(&queued->sleeper) &&
                       queued->sleeper.tid != lock->holder.tid &&
                       queued->thread->call.arguments[0] == queued->sleeper.call.arguments[0];
    return lock->is_proven && ((queued->has_slept && queued->is_as_read) || is_retrying);
}

bool lock_moment_close(struct lock_moment *moment)
{
    array_each(lock, moment->locks) {
        struct glibc_object again = lock->holder.pid ? read_and_note(lock) : lock->object;
        lock->is_proven = lock->first && has_same_owner(&lock->object, &again);
    }
    SCOPED(array_free) pid_t *unlockers = check_queues(moment);
    bool is_settled = true;
    array_each(lock, moment->locks) {
        /* With no owner and waiters that wake, it may be between two holders. */
        lock->is_proven = lock->is_proven && lock->has_sleeper &&
                          (lock->holder.pid || !lock->has_woken_waiter) &&
                          has_kept_lock(moment, lock, unlockers);
        is_settled &= lock->is_proven || !lock->first;
    }
    array_each(queued, moment->queued) {
        const struct lock *lock = &moment->locks[queued->lock];
        bool is_proven = is_proven_for(moment, queued);
        queued->thread->lock =
            is_proven ? (struct found_lock){lock->object, lock->holder, false}
                      : (struct found_lock){.changes_hands = lock->history.has_changed_hands};
        is_settled &= is_proven || moment->attempts >= ATTEMPTS_FOR_ALL;
    }
    array_each(queued, moment->queued)
        queued->thread->is_outdated = !is_settled && !queued->is_as_read;
    return is_settled;
}

bool lock_moment_still_holds(const struct inspected_thread *thread)
{
    struct sleeper sleeper = sleeper_as_read(thread);
    struct glibc_object now = read_lock(thread->remote, &sleeper);
    return has_same_owner(&thread->lock.object, &now);
}
