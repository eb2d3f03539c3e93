#include "daemon/incidents/lock_tracker.h"

#include <linux/futex.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "inspect/waits/lock_owners.h"
#include "inspect/waits/wait_peek.h"
#include "target/live/open_files.h"
#include "target/live/proc.h"

/* A futex that was no held lock is read again after this, or when its waiters change. */
#define FUTEX_TRUST (15 * SECOND)

enum { MOST_RETAKEN = 256 };

static int by_key(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

struct obstacle *obstacles_find(struct obstacle *obstacles, uint64_t key)
{
    return obstacles ? bsearch(&key, obstacles, arrlenu(obstacles), sizeof *obstacles, by_key)
                     : NULL;
}

static int by_tid(const void *tid, const void *sleeper)
{
    return COMPARE(*(const pid_t *)tid, ((const struct sleeper *)sleeper)->tid);
}

static const struct sleeper *find_sleeper(const struct sighting *sighting, pid_t tid)
{
    if (!tid || !sighting->threads)
        return NULL;
    return bsearch(&tid, sighting->threads, sighting->count, sizeof *sighting->threads, by_tid);
}

/* The same for all processes that wait for one lock; 0 if the wait is for no such lock. */
static uint64_t shared_name(const struct sleeper *sleeper)
{
    const uint64_t *arguments = sleeper->call.arguments;
    struct file_facts file;
    if (sleeper->kind == WAIT_FILE_LOCK && open_file_facts(sleeper->tid, (int)arguments[0], &file))
        return hash_pair(file.identity.device, file.identity.inode);
    return wait_peek_may_be_lock(sleeper) && !wait_peek_is_timed(sleeper) &&
                   !(arguments[1] & FUTEX_PRIVATE_FLAG)
               ? arguments[0]
               : 0;
}

uint64_t *obstacles_find_retaken(const struct sleepers *sleepers, int64_t before)
{
    uint64_t *names = NULL;
    array_each(sleeper, sleepers->threads) {
        if (sleeper->still_since <= MAX(before, sleeper->parked_since) ||
            arrlenu(names) == MOST_RETAKEN)
            continue;
        uint64_t name = shared_name(sleeper);
        if (name)
            arrput(names, name);
    }
    return names;
}

static bool was_retaken(const struct obstacle *obstacle, const struct sighting *sighting)
{
    uint64_t name = sighting->retaken ? shared_name(&obstacle->waiter) : 0;
    array_each(retaken, sighting->retaken)
        if (*retaken == name)
            return true;
    return false;
}

/* 0 if it waits behind no obstacle. */
static uint64_t key_of(const struct sleeper *sleeper)
{
    if (sleeper->kind == WAIT_FILE_LOCK || sleeper->kind == WAIT_DISK)
        return hash_pair((uint64_t)sleeper->tid, (uint64_t)sleeper->still_since) | 1;
    return wait_peek_may_be_lock(sleeper) ? sleeper->call.arguments[0] : 0;
}

struct place {
    uint64_t key;
    const struct sleeper *sleeper;
};

static int in_queue_order(const void *left_place, const void *right_place)
{
    const struct place *left = left_place, *right = right_place;
    return COMPARE(left->key, right->key)
               ?: COMPARE(left->sleeper->still_since, right->sleeper->still_since)
               ?: COMPARE(left->sleeper->tid, right->sleeper->tid);
}

static struct obstacle *gather(const struct sighting *sighting)
{
    SCOPED(array_free) struct place *places = NULL;
    for (size_t i = 0; i < sighting->count; i++) {
        struct place place = {key_of(&sighting->threads[i]), &sighting->threads[i]};
        if (place.key)
            arrput(places, place);
    }
    array_sort(places, in_queue_order);
    struct obstacle *obstacles = NULL;
    array_each(place, places) {
        const struct sleeper *sleeper = place->sleeper;
        if (!obstacles || arrlast(obstacles).key != place->key)
            arrput(obstacles, ((struct obstacle){.key = place->key,
                                                 .kind = sleeper->kind,
                                                 .waiter = *sleeper,
                                                 .front = (uint64_t)sleeper->still_since}));
        struct obstacle *obstacle = &arrlast(obstacles);
        if (sleeper->still_since == obstacle->waiter.still_since)
            obstacle->front = hash_pair(obstacle->front, (uint64_t)sleeper->tid);
    }
    return obstacles;
}

/* Translating an id from a container reads every thread, so the answer is kept, and is not sought
 * while the lock changes hands. */
static void find_holder(struct obstacle *lock, const struct obstacle *old,
                        const struct sighting *sighting, struct lock_owners *owners)
{
    if (!lock->owner || (old && old->owner != lock->owner))
        return;
    struct proc_stat stat;
    if (old && old->holder &&
        (find_sleeper(sighting, old->holder) ||
         (proc_read_stat(AT_FDCWD,
                         proc_path("/proc/%d/task/%d/stat", lock->waiter.pid, old->holder).text,
                         &stat) &&
          !proc_state_is_dead(stat.state)))) {
        lock->holder = old->holder;
        return;
    }
    if (old && old->is_orphaned && old->hold.is_explained) {
        lock->is_orphaned = true;
        return;
    }
    struct dump_holder holder = {0};
    enum owner_search search =
        lock_owners_find(owners, lock->waiter.pid, (pid_t)lock->owner, &holder);
    lock->holder = holder.tid;
    lock->is_orphaned = search == OWNER_GONE && !lock->is_shared;
}

static void read_lock(struct obstacle *lock, const struct obstacle *old,
                      const struct sighting *sighting, struct lock_owners *owners)
{
    lock->kind = WAIT_FUTEX;
    if (old && old->kind == WAIT_FUTEX && old->front == lock->front &&
        sighting->now - old->read_at < FUTEX_TRUST) {
        lock->read_at = old->read_at;
        return;
    }
    struct glibc_object object = wait_peek_at_lock(&lock->waiter);
    /* A lock whose waiter has only just come may be between two owners. */
    lock->read_at = old && old->front == lock->front ? sighting->now : -FUTEX_TRUST;
    lock->kind = object.kind;
    lock->owner = object.owner;
    lock->is_shared = object.is_shared;
    lock->is_orphaned = object.owner_has_exited || object.is_refused;
    find_holder(lock, old, sighting, owners);
}

/* Letting go wakes the thread that has waited longest. So while that one has not stirred, the lock
 * has stayed in the same hands; if it has, a timeout or a signal may still be the reason. */
static bool is_same_hold(const struct obstacle *obstacle, const struct obstacle *old,
                         const struct sighting *sighting)
{
    if (obstacle->owner != old->owner || obstacle->kind != old->kind)
        return false;
    const struct sleeper *holder = find_sleeper(sighting, obstacle->holder);
    return obstacle->front == old->front || wait_peek_is_timed(&old->waiter) ||
           old->end == END_STUCK ||
           (holder && holder->still_since <= old->hold.began && wait_peek_is_unmoved(holder));
}

static bool has_idle_holder(const struct obstacle *obstacle, const struct sighting *sighting)
{
    if (!obstacle->idler)
        return false;
    /* The next leader of a pool waits as the last one did. */
    const pid_t suspects[] = {obstacle->holder, obstacle->idler};
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        const struct sleeper *sleeper = find_sleeper(sighting, suspects[i]);
        struct sleeper read;
        if (!sleeper && suspects[i] && wait_peek_at_thread(suspects[i], &read))
            sleeper = &read;
        if (sleeper && sleeper->call.number == obstacle->idle_call.number &&
            sleeper->call.arguments[0] == obstacle->idle_call.arguments[0])
            return true;
    }
    return false;
}

static void carry_over(struct obstacle *obstacle, const struct obstacle *old,
                       const struct sighting *sighting)
{
    obstacle->hold.began = sighting->now;
    obstacle->since = old ? sighting->now : MAX(obstacle->waiter.still_since, sighting->before);
    if (!old)
        return;
    obstacle->idler = old->idler;
    obstacle->idle_call = old->idle_call;
    if (!is_same_hold(obstacle, old, sighting))
        return;
    obstacle->hold = old->hold;
    if (obstacle->front == old->front && !was_retaken(obstacle, sighting) &&
        !has_idle_holder(obstacle, sighting))
        obstacle->since = old->since;
}

/* The lock that the holder waits for in turn; or NULL, and then `end` says why. */
static struct obstacle *follow(struct obstacle *obstacles, const struct obstacle *obstacle,
                               const struct sighting *sighting, enum chain_end *end)
{
    const struct sleeper *holder = find_sleeper(sighting, obstacle->holder);
    bool is_away = holder ? wait_peek_leads_away(holder)
                          : obstacle->is_shared && obstacle->owner && !obstacle->holder;
    *end = obstacle->is_orphaned ? END_STUCK : is_away ? END_AWAY : END_FREE;
    if (*end != END_FREE || !holder || wait_peek_is_timed(holder))
        return NULL;
    return obstacles_find(obstacles, key_of(holder));
}

static void trace_chain(struct obstacle *obstacles, struct obstacle *at,
                        const struct sighting *sighting)
{
    SCOPED(array_free) struct obstacle **path = NULL;
    enum chain_end end = END_FREE;
    for (; at && at->end == END_UNKNOWN; at = follow(obstacles, at, sighting, &end)) {
        at->end = END_ON_THIS_PATH;
        at->is_cause = at->is_orphaned;
        arrput(path, at);
    }
    bool is_in_cycle = false;
    if (at)
        end = at->end == END_ON_THIS_PATH ? END_STUCK : at->end;
    array_each(step, path) {
        is_in_cycle |= *step == at;
        (*step)->is_cause |= is_in_cycle;
        (*step)->end = end;
    }
}

void obstacles_update(struct obstacle **obstacles, const struct sighting *sighting)
{
    SCOPED(array_free) struct obstacle *olds = *obstacles;
    OWNED(lock_owners) *owners = lock_owners_create();
    *obstacles = gather(sighting);
    array_each(obstacle, *obstacles) {
        const struct obstacle *old = obstacles_find(olds, obstacle->key);
        if (wait_peek_may_be_lock(&obstacle->waiter))
            read_lock(obstacle, old, sighting, owners);
        carry_over(obstacle, old, sighting);
    }
    array_each(obstacle, *obstacles) {
        trace_chain(*obstacles, obstacle, sighting);
        obstacle->hold.is_explained &= obstacle->end == END_STUCK;
    }
}

bool obstacle_is_stall(const struct obstacle *obstacle, int64_t now, int64_t limit)
{
    /* Only looks some time apart tell whether a lock's queue is moving. */
    bool is_proven = obstacle->kind == WAIT_DISK || obstacle->kind == WAIT_FILE_LOCK ||
                     now - obstacle->hold.began >= MIN(limit, SECOND / 2);
    return limit && is_proven && now - obstacle->since >= limit && !obstacle->hold.is_reported &&
           obstacle->kind != WAIT_FUTEX && obstacle->kind != WAIT_JOIN &&
           obstacle->waiter.kind != WAIT_STOPPED && obstacle->end != END_STUCK;
}
