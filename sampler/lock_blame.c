#include "sampler/lock_blame.h"

#include <sys/param.h>

#include "base/array.h"
#include "target/glibc_objects.h"

/* Each lock costs up to three reads a tick, for as many ticks after its last waiter. */
enum { MOST_LOCKS = 16, FOLLOWED_TICKS = 25 };

struct contended_lock {
    struct sleeper waiter; /* the latest, whose call says how to read the lock */
    uint64_t futex, address;
    enum wait_kind kind;
    bool is_certain; /* that it is of that kind */
    int idle_ticks;
    pid_t owner;               /* at the last read, or 0 */
    struct holder holder;      /* at the end of the last tick */
    bool has_stayed;           /* that holder has not run, or not answered, for a whole tick */
    struct counted_time *kept; /* array */
};

uint64_t lock_blame_futex_of(const struct sleeper *sleeper)
{
    if (sleeper->kind != WAIT_FUTEX)
        return 0;
    if (sleeper->runtime.kind)
        return sleeper->runtime.lock;
    return glibc_call_is_contended(&sleeper->call) ? sleeper->call.arguments[0] : 0;
}

static struct glibc_wait wait_of(const struct lock_blame *blame, const struct sleeper *waiter,
                                 enum wait_kind kind)
{
    return (struct glibc_wait){address_space_remote(blame->space, waiter->tid), &waiter->call,
                               .named = kind};
}

/* What only looks like a lock may have any number where the owner would be. */
static pid_t read_owner(const struct lock_blame *blame, const struct contended_lock *lock)
{
    if (lock->waiter.runtime.lock)
        return MAX(0, runtime_holder(blame->runtime, lock->waiter.tid, &lock->waiter.runtime));
    struct glibc_wait wait =
        wait_of(blame, &lock->waiter, lock->is_certain ? lock->kind : WAIT_NONE);
    return (pid_t)glibc_object_read(&wait).owner;
}

static void count(struct lock_blame *blame, struct counted_time time, uint64_t address,
                  const char *name, struct profile_blame doing)
{
    struct stack_counts *counts = *blame->counts;
    doing.lock = stack_counts_add_lock(counts, blame->space, address, name);
    time.labels.blame = doing.lock ? profile_add_blame(counts->profile, doing) : 0;
    stack_counts_count(counts, time);
}

static void settle(struct lock_blame *blame, struct contended_lock *lock,
                   struct profile_blame doing)
{
    array_each(time, lock->kept) {
        if (lock->is_certain)
            time->labels.wait = lock->kind;
        count(blame, *time, lock->address, lock->waiter.runtime.name, doing);
    }
    array_clear(lock->kept);
}

static void drop(struct lock_blame *blame, size_t position)
{
    settle(blame, &blame->locks[position], (struct profile_blame){0});
    arrfree(blame->locks[position].kept);
    arrdelswap(blame->locks, position);
}

void lock_blame_clear(struct lock_blame *blame)
{
    while (arrlenu(blame->locks))
        drop(blame, 0);
    arrfree(blame->locks);
}

static struct contended_lock *find(const struct lock_blame *blame, uint64_t futex)
{
    array_each(lock, blame->locks)
        if (lock->futex == futex)
            return lock;
    return NULL;
}

static bool make_room(struct lock_blame *blame)
{
    if (arrlenu(blame->locks) < MOST_LOCKS)
        return true;
    struct contended_lock *idlest = blame->locks;
    array_each(lock, blame->locks)
        if (lock->idle_ticks > idlest->idle_ticks)
            idlest = lock;
    if (idlest->idle_ticks <= 1)
        return false;
    drop(blame, (size_t)(idlest - blame->locks));
    return true;
}

bool lock_blame_follow(struct lock_blame *blame, const struct sleeper *waiter, bool may_read)
{
    uint64_t futex = lock_blame_futex_of(waiter);
    struct contended_lock *known = find(blame, futex);
    if (known) {
        known->waiter = *waiter;
        return true;
    }
    if (!may_read || !make_room(blame))
        return false;
    struct glibc_object object = waiter->runtime.lock
                                     ? (struct glibc_object){waiter->runtime.kind, .address = futex}
                                     : glibc_object_guess(wait_of(blame, waiter, WAIT_NONE), false);
    if (!wait_kind_is_lock(object.kind))
        return false;
    arrput(blame->locks, ((struct contended_lock){*waiter, futex, object.address, object.kind,
                                                  .is_certain = !object.is_guess}));
    return true;
}

void lock_blame_count(struct lock_blame *blame, uint64_t futex, struct counted_time time)
{
    /* Past this, a holder that gets no CPU would make the list grow without end. */
    enum { MOST_KEPT = 1 << 16 };
    struct contended_lock *lock = find(blame, futex);
    if (lock && arrlenu(lock->kept) < MOST_KEPT) {
        lock->idle_ticks = 0;
        arrput(lock->kept, time);
    } else {
        count(blame, time, futex, lock ? lock->waiter.runtime.name : NULL,
              (struct profile_blame){0});
    }
}

static bool has_parked_holder(const struct contended_lock *lock)
{
    return lock->has_stayed && lock->holder.status == HOLDER_STILL;
}

void lock_blame_begin_tick(struct lock_blame *blame)
{
    for (size_t i = arrlenu(blame->locks); i-- > 0;) {
        struct contended_lock *lock = &blame->locks[i];
        if (++lock->idle_ticks > FOLLOWED_TICKS) {
            drop(blame, i);
        } else if (!has_parked_holder(lock)) {
            pid_t owner = read_owner(blame, lock);
            if (owner != lock->owner) {
                settle(blame, lock, (struct profile_blame){0});
                lock->holder = (struct holder){0};
            }
            lock->owner = owner;
        }
    }
}

static bool is_same(struct holder one, struct holder other)
{
    return one.status && one.status == other.status && one.tid == other.tid &&
           one.arrivals == other.arrivals;
}

static struct holder find_holder(struct lock_blame *blame, struct contended_lock *lock)
{
    /* Only its holder can release a lock, so there is nothing to read while that has not run. */
    if (has_parked_holder(lock)) {
        struct holder holder = blame->find_holder(blame->context, lock->owner);
        if (is_same(holder, lock->holder))
            return holder;
    }
    pid_t before = has_parked_holder(lock) ? 0 : lock->owner;
    lock->owner = read_owner(blame, lock);
    struct holder holder =
        lock->owner ? blame->find_holder(blame->context, lock->owner) : (struct holder){0};
    return holder.status == HOLDER_ASKED && lock->owner != before ? (struct holder){0} : holder;
}

void lock_blame_end_tick(struct lock_blame *blame)
{
    array_each(lock, blame->locks) {
        struct holder holder = arrlenu(lock->kept) ? find_holder(blame, lock) : (struct holder){0};
        lock->has_stayed = is_same(holder, lock->holder);
        lock->holder = holder;
        if (holder.status != HOLDER_ASKED)
            settle(blame, lock, holder.doing);
    }
}

void lock_blame_flush(struct lock_blame *blame)
{
    array_each(lock, blame->locks) {
        if (arrlenu(lock->kept))
            settle(blame, lock, find_holder(blame, lock).doing);
        lock->holder = (struct holder){0};
    }
}

static bool awaits(const struct contended_lock *lock, pid_t tid)
{
    return lock->holder.status == HOLDER_ASKED && lock->holder.tid == tid;
}

bool lock_blame_awaits(const struct lock_blame *blame, pid_t tid)
{
    array_each(lock, blame->locks)
        if (awaits(lock, tid))
            return true;
    return false;
}

void lock_blame_answer(struct lock_blame *blame, pid_t tid, struct profile_blame doing)
{
    array_each(lock, blame->locks) {
        if (!awaits(lock, tid))
            continue;
        /* One that had no CPU ran none of its own code before it answered. */
        bool is_owner = doing.state == STATE_QUEUED || lock->has_stayed ||
                        read_owner(blame, lock) == lock->owner;
        settle(blame, lock, is_owner ? doing : (struct profile_blame){0});
        lock->holder = (struct holder){0};
    }
}
