#include "daemon/incidents/lock_tracker.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/sorted.h"
#include "inspect/wait_graph.h"
#include "inspect/waits/wait_peek.h"
#include "target/live/proc.h"

uint64_t lock_tracker_key(const struct sleeper *sleeper)
{
    if (sleeper->kind == WAIT_FILE_LOCK || sleeper->kind == WAIT_DISK)
        return hash_pair((uint64_t)sleeper->tid, (uint64_t)sleeper->still_since) | 1;
    if (sleeper_wants_lock(sleeper))
        return sleeper->runtime.lock;
    return wait_peek_may_be_lock(sleeper) ? sleeper->call.arguments[0] : 0;
}

struct tracked_lock *lock_tracker_find(struct tracked_lock *locks, uint64_t key)
{
    struct tracked_lock *lock = array_last_up_to(locks, key, key);
    return lock && lock->key == key ? lock : NULL;
}

const struct sleeper *lock_tracker_find_thread(const struct process_sleepers *sleepers, pid_t tid)
{
    const struct sleeper *thread = sorted_last_up_to(sleepers->threads, sleepers->count, tid, tid);
    return thread && thread->tid == tid ? thread : NULL;
}

/* An unlock wakes the thread that has waited longest, so the hold is the same while that one
 * sleeps. If it woke, the reason may have been a timeout or a signal. */
static bool is_same_hold(const struct tracked_lock *lock, const struct tracked_lock *old)
{
    return lock->owner == old->owner && lock->kind == old->kind &&
           (lock->queue_head == old->queue_head || wait_peek_is_timed(&old->waiter) ||
            old->is_stuck || lock->holder_has_slept);
}

static void carry_over(struct tracked_lock *lock, const struct tracked_lock *old,
                       const struct process_sleepers *sleepers)
{
    lock->hold.began = lock->stalled_since = sleepers->now;
    if (!old) {
        lock->stalled_since = MAX(lock->waiter.still_since, sleepers->last_check);
        return;
    }
    lock->idle_holder = old->idle_holder;
    lock->idle_call = old->idle_call;
    if (!is_same_hold(lock, old))
        return;
    lock->hold = old->hold;
    if (lock->queue_head == old->queue_head && !lock->is_healthy)
        lock->stalled_since = old->stalled_since;
}

static struct tracked_lock *lock_wanted_by(struct tracked_lock *locks, const struct sleeper *thread)
{
    return thread ? lock_tracker_find(locks, lock_tracker_key(thread)) : NULL;
}

static bool is_held_elsewhere(const struct tracked_lock *lock)
{
    return lock && lock->is_shared && lock->owner && !lock->holder;
}

/* The wait graph's input: a dump without stacks, of each held lock's holder and oldest waiter. */
static struct dump *list_waits(struct tracked_lock *locks, const struct process_sleepers *sleepers)
{
    SCOPED(array_free) pid_t *tids = NULL;
    array_each(lock, locks) {
        if (lock->holder || lock->is_abandoned)
            arrput(tids, lock->waiter.tid);
        if (lock->holder)
            arrput(tids, lock->holder);
    }
    array_sort(tids, proc_compare_ids);
    struct dump_process process = {0};
    array_each(tid, tids) {
        if (tid > tids && tid[-1] == *tid)
            continue;
        const struct sleeper *sleeper = lock_tracker_find_thread(sleepers, *tid);
        const struct tracked_lock *lock = lock_wanted_by(locks, sleeper);
        struct dump_wait wait = {.needs_all_holders = true,
                                 .is_timed = sleeper && wait_peek_is_timed(sleeper)};
        if (lock && (lock->holder || lock->is_abandoned))
            arrput(wait.holders,
                   ((struct dump_holder){.tid = lock->holder, .is_gone = lock->is_abandoned}));
        arrput(process.threads,
               ((struct dump_thread){.tid = *tid, .wait = wait, .is_unchanged = true}));
    }
    struct dump *dump = dump_create();
    arrput(dump->processes, process);
    return dump;
}

static void note_cause(struct tracked_lock *locks, const struct process_sleepers *sleepers,
                       const struct dump_thread *thread)
{
    struct tracked_lock *lock =
        lock_wanted_by(locks, lock_tracker_find_thread(sleepers, thread->tid));
    if (!lock || !thread->cause)
        return;
    const struct sleeper *root = lock_tracker_find_thread(sleepers, thread->cause->threads[0]);
    if (wait_graph_is_permanent(thread->cause)) {
        lock->is_stuck = true;
        lock->is_cause |= !thread->is_behind_cause;
    } else if (root && thread->is_behind_cause) {
        lock->has_unknown_holder |=
            wait_peek_has_unknown_holder(root) || is_held_elsewhere(lock_wanted_by(locks, root));
    }
}

void lock_tracker_update(struct tracked_lock *locks, struct tracked_lock *previous,
                         const struct process_sleepers *sleepers)
{
    OWNED(dump) *waits = list_waits(locks, sleepers);
    wait_graph_analyze(waits);
    array_each(thread, waits->processes->threads)
        note_cause(locks, sleepers, thread);
    array_each(lock, locks) {
        carry_over(lock, lock_tracker_find(previous, lock->key), sleepers);
        lock->has_unknown_holder |= is_held_elsewhere(lock) && !lock->is_stuck;
        lock->hold.is_reported_stuck &= lock->is_stuck;
    }
}

bool lock_tracker_is_stall(const struct tracked_lock *lock, int64_t now, int64_t limit)
{
    /* Only two checks, some time apart, show whether a futex's queue is moving. */
    bool is_confirmed = lock->kind == WAIT_DISK || lock->kind == WAIT_FILE_LOCK ||
                        now - lock->hold.began >= MIN(limit, SECOND / 2);
    return limit && is_confirmed && now - lock->stalled_since >= limit && !lock->hold.is_reported &&
           lock->kind != WAIT_FUTEX && lock->kind != WAIT_JOIN &&
           lock->waiter.kind != WAIT_STOPPED && !lock->is_stuck;
}
