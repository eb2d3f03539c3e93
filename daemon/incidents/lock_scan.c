#include "daemon/incidents/lock_scan.h"

#include <linux/futex.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "inspect/waits/lock_owners.h"
#include "inspect/waits/wait_peek.h"
#include "target/live/open_files.h"
#include "target/live/process.h"

/* A futex that was not a held lock is read again after this, or when its waiters change. */
#define REREAD_INTERVAL (15 * SECOND)

enum { MOST_RELEASED = 256 };

/* The same in all processes that wait for one lock; 0 if no other process can. */
static uint64_t shared_key(const struct sleeper *sleeper)
{
    const uint64_t *arguments = sleeper->call.arguments;
    struct file_facts file;
    if (sleeper->kind == WAIT_FILE_LOCK && open_file_facts(sleeper->tid, (int)arguments[0], &file))
        return hash_pair(file.identity.device, file.identity.inode);
    bool is_shared = wait_peek_may_be_lock(sleeper) && !(arguments[1] & FUTEX_PRIVATE_FLAG);
    return is_shared && !wait_peek_is_timed(sleeper) ? arguments[0] : 0;
}

uint64_t *lock_scan_find_released(const struct sleepers *sleepers, int64_t last_check)
{
    uint64_t *keys = NULL;
    array_each(sleeper, sleepers->threads) {
        bool has_woken = sleeper->still_since > MAX(last_check, sleeper->parked_since);
        uint64_t key = has_woken && arrlenu(keys) < MOST_RELEASED ? shared_key(sleeper) : 0;
        if (key)
            arrput(keys, key);
    }
    return keys;
}

static bool was_released(const struct tracked_lock *lock, const uint64_t *released)
{
    uint64_t key = released ? shared_key(&lock->waiter) : 0;
    array_each(other, released)
        if (*other == key)
            return true;
    return false;
}

static int in_queue_order(const void *left_waiter, const void *right_waiter)
{
    const struct sleeper *left = left_waiter, *right = right_waiter;
    return COMPARE(lock_tracker_key(left), lock_tracker_key(right))
               ?: COMPARE(left->still_since, right->still_since) ?: COMPARE(left->tid, right->tid);
}

static struct tracked_lock *group_by_lock(const struct process_sleepers *sleepers)
{
    SCOPED(array_free) struct sleeper *waiters = NULL;
    for (size_t i = 0; i < sleepers->count; i++)
        if (lock_tracker_key(&sleepers->threads[i]))
            arrput(waiters, sleepers->threads[i]);
    array_sort(waiters, in_queue_order);
    struct tracked_lock *locks = NULL;
    array_each(waiter, waiters) {
        uint64_t key = lock_tracker_key(waiter);
        if (!locks || arrlast(locks).key != key)
            arrput(locks, ((struct tracked_lock){key, waiter->kind, *waiter,
                                                 .queue_head = (uint64_t)waiter->still_since}));
        struct tracked_lock *lock = &arrlast(locks);
        if (waiter->still_since == lock->waiter.still_since)
            lock->queue_head = hash_pair(lock->queue_head, (uint64_t)waiter->tid);
    }
    return locks;
}

/* Translating an id from a container reads every thread, so the answer is kept, and is not sought
 * while the lock changes hands. */
static void find_holder(struct tracked_lock *lock, const struct tracked_lock *old,
                        const struct process_sleepers *sleepers, struct lock_owners *owners)
{
    if (!lock->owner || (old && old->owner != lock->owner))
        return;
    struct proc_stat stat;
    if (old && old->holder &&
        (lock_tracker_find_thread(sleepers, old->holder) ||
         (process_read_thread_stat(lock->waiter.pid, old->holder, &stat) &&
          !proc_state_is_dead(stat.state)))) {
        lock->holder = old->holder;
    } else if (old && old->is_abandoned && old->hold.is_reported_stuck) {
        lock->is_abandoned = true;
    } else {
        struct dump_holder holder = {0};
        enum owner_search found =
            lock_owners_find(owners, lock->waiter.pid, (pid_t)lock->owner, &holder);
        bool is_gone = found == OWNER_GONE && !lock->is_shared;
        lock->holder =
            is_gone ? lock_owners_find_heir(lock->waiter.pid, (pid_t)lock->owner) : holder.tid;
        lock->is_abandoned = is_gone && !lock->holder;
    }
}

static void read_futex(struct tracked_lock *lock, const struct tracked_lock *old,
                       const struct process_sleepers *sleepers, struct lock_owners *owners)
{
    bool is_same_queue = old && old->queue_head == lock->queue_head;
    if (is_same_queue && old->kind == WAIT_FUTEX &&
        sleepers->now - old->read_at < REREAD_INTERVAL) {
        lock->kind = WAIT_FUTEX;
        lock->read_at = old->read_at;
        return;
    }
    struct glibc_object object = wait_peek_at_lock(&lock->waiter);
    /* A lock whose waiter has only just come may be between two owners, so it is read again. */
    lock->read_at = is_same_queue ? sleepers->now : -REREAD_INTERVAL;
    lock->kind = object.kind;
    lock->owner = object.owner;
    lock->is_shared = object.is_shared;
    lock->is_abandoned = object.owner_has_exited || object.is_refused;
    find_holder(lock, old, sleepers, owners);
}

static void take_runtime_lock(struct tracked_lock *lock, const struct tracked_lock *old,
                              const struct process_sleepers *sleepers, struct lock_owners *owners)
{
    pid_t holder = lock->waiter.runtime_holder;
    /* Without a holder it may be a pool's queue, between two owners. */
    lock->kind = holder ? lock->waiter.runtime.kind : WAIT_FUTEX;
    lock->owner = (uint32_t)MAX(holder, 0);
    lock->is_abandoned = holder == RUNTIME_HOLDER_HAS_ENDED;
    find_holder(lock, old, sleepers, owners);
}

static bool is_in_call(const struct process_sleepers *sleepers, pid_t tid,
                       const struct system_call *call)
{
    const struct sleeper *sleeper = lock_tracker_find_thread(sleepers, tid);
    struct sleeper unsampled;
    if (!sleeper && tid && wait_peek_at_thread(tid, &unsampled))
        sleeper = &unsampled;
    return sleeper && sleeper->call.number == call->number &&
           sleeper->call.arguments[0] == call->arguments[0];
}

/* The next leader of a pool waits for work in the same call as the last one did. */
static bool has_idle_holder(const struct tracked_lock *lock, const struct tracked_lock *old,
                            const struct process_sleepers *sleepers)
{
    return old->idle_holder && (is_in_call(sleepers, lock->holder, &old->idle_call) ||
                                is_in_call(sleepers, old->idle_holder, &old->idle_call));
}

struct tracked_lock *lock_scan_process(const struct process_sleepers *sleepers,
                                       struct tracked_lock *previous, const uint64_t *released)
{
    OWNED(lock_owners) *owners = lock_owners_create();
    struct tracked_lock *locks = group_by_lock(sleepers);
    array_each(lock, locks) {
        const struct tracked_lock *old = lock_tracker_find(previous, lock->key);
        if (sleeper_wants_lock(&lock->waiter))
            take_runtime_lock(lock, old, sleepers, owners);
        else if (wait_peek_may_be_lock(&lock->waiter))
            read_futex(lock, old, sleepers, owners);
        const struct sleeper *holder = lock_tracker_find_thread(sleepers, lock->holder);
        if (old && old->queue_head == lock->queue_head)
            lock->is_healthy = was_released(lock, released) || has_idle_holder(lock, old, sleepers);
        else if (old && holder && holder->still_since <= old->hold.began)
            lock->holder_has_slept = wait_peek_is_unmoved(holder);
    }
    return locks;
}
