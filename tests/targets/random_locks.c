/* random_locks SEED: a program of locks and threads that the seed makes up. Its first line is the
 * verdict that it deserves: "healthy", "deadlock" or "abandoned".
 *
 * A thread wants or has lock_N only within with_lock_N(), so its stack shows whether it can be the
 * holder. Workers take locks in order. Only threads that are called "culprit" break the rules. */
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "target.h"

enum { LOCKS = 5, MOST_WORKERS = 10 };
enum kind { PLAIN, RECURSIVE, ROBUST, INHERITING, TIMED, READ_WRITE, KINDS };
enum fault { RING, UPGRADE, EXIT, FAULTS };

union lock {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
} lock_0, lock_1, lock_2, lock_3, lock_4;

static union lock *const locks[LOCKS] = {&lock_0, &lock_1, &lock_2, &lock_3, &lock_4};
static enum kind kinds[LOCKS];
static int lock_count, ring_size;
static long longest_work; /* in microseconds */
static bool spins, sleeps, churns;
static atomic_int places, arrived, workers_started;
static unsigned seed;
static sem_t batons[2];

/* The locks that remain to be taken, one inside the other, and what to do with all of them. */
struct plan {
    int numbers[LOCKS + 1], count;
    bool only_reads;
    void (*finish)(struct plan *plan);
    unsigned random;
};

static void go_on(struct plan *plan);

static int below(unsigned *random, long limit)
{
    return (int)(rand_r(random) % limit);
}

static inline __attribute__((always_inline)) void with_lock(int number, struct plan *plan)
{
    static const struct timespec far_off = {.tv_sec = 1L << 33};
    union lock *lock = locks[number];
    if (kinds[number] == READ_WRITE)
        (plan->only_reads ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&lock->rwlock);
    else if (kinds[number] == TIMED)
        pthread_mutex_timedlock(&lock->mutex, &far_off);
    else
        pthread_mutex_lock(&lock->mutex);
    go_on(plan);
    if (kinds[number] == READ_WRITE)
        pthread_rwlock_unlock(&lock->rwlock);
    else
        pthread_mutex_unlock(&lock->mutex);
}

#define WITH_LOCK(number)                            \
    FRAME void with_lock_##number(struct plan *plan) \
    {                                                \
        with_lock(number, plan);                     \
    }

WITH_LOCK(0)
WITH_LOCK(1)
WITH_LOCK(2)
WITH_LOCK(3)
WITH_LOCK(4)

static void go_on(struct plan *plan)
{
    static void (*const takers[LOCKS])(struct plan *) = {with_lock_0, with_lock_1, with_lock_2,
                                                         with_lock_3, with_lock_4};
    if (plan->count)
        takers[plan->numbers[--plan->count]](plan);
    else
        plan->finish(plan);
}

FRAME void work(struct plan *plan)
{
    int length = below(&plan->random, longest_work);
    if (sleeps && (!spins || length % 2))
        usleep((useconds_t)length);
    else if (spins)
        burn_until(seconds_now() + length / 1e6);
}

static void *take_some_locks(void *state)
{
    struct plan *plan = state;
    for (int number = 0; number < lock_count; number++)
        if (below(&plan->random, 3))
            plan->numbers[plan->count++] = number;
    plan->only_reads = below(&plan->random, 2);
    go_on(plan);
    if (below(&plan->random, 2))
        work(plan);
    return NULL;
}

static void *keep_working(void *unused)
{
    for (struct plan plan = {.finish = work, .random = seed * 31 + (unsigned)workers_started++};;) {
        pthread_t thread;
        if (churns && pthread_create(&thread, NULL, take_some_locks, &plan) == 0)
            pthread_join(thread, NULL);
        else
            take_some_locks(&plan);
    }
    return unused;
}

/* At most moments each of two such threads is blocked with no timeout, or has just been woken. */
static void *pass_baton(void *unused)
{
    for (int side = places++ % 2;; sem_post(&batons[!side]))
        sem_wait(&batons[side]);
    return unused;
}

static void want_next(struct plan *plan)
{
    for (arrived++; arrived < ring_size;)
        sched_yield();
    plan->numbers[0] = (plan->numbers[0] + 1) % ring_size;
    plan->count = 1;
    plan->only_reads = false;
    go_on(plan);
}

static void *join_ring(void *unused)
{
    go_on(&(struct plan){{places++}, 1, .finish = want_next});
    return unused;
}

static void *upgrade(void *unused)
{
    go_on(&(struct plan){{0}, 1, true, .finish = want_next});
    return unused;
}

static void *leave_locked(void *unused)
{
    pthread_mutex_lock(&lock_0.mutex);
    return unused;
}

static void make_lock(int number)
{
    if (kinds[number] == READ_WRITE)
        return;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (kinds[number] == RECURSIVE)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    if (kinds[number] == ROBUST)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (kinds[number] == INHERITING)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&locks[number]->mutex, &attributes);
}

static void stage(enum fault fault, unsigned *random)
{
    static const enum kind endless[] = {PLAIN, RECURSIVE, ROBUST, READ_WRITE};
    ring_size = fault == RING && lock_count > 1 ? 2 + below(random, lock_count - 1) : 1;
    for (int number = 0; number < lock_count; number++)
        kinds[number] = endless[below(random, sizeof endless / sizeof *endless)];
    if (ring_size == 1)
        kinds[0] = fault == UPGRADE ? READ_WRITE : PLAIN;
    /* Workers that queue for the upgraded lock must not hold one that others want first. */
    if (fault == UPGRADE)
        lock_count = 1;
    for (int number = 0; number < lock_count; number++)
        make_lock(number);
    if (fault == EXIT)
        pthread_join(start_thread("culprit", leave_locked), NULL);
    for (int i = 0; fault != EXIT && i < ring_size; i++)
        start_thread("culprit", fault == RING ? join_ring : upgrade);
    while (fault != EXIT && arrived < ring_size)
        sched_yield();
}

int main(int argc, char **argv)
{
    static const long work_lengths[] = {5, 100, 1000, 6000};
    seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    unsigned random = seed * 2654435761U;
    lock_count = 1 + below(&random, LOCKS);
    longest_work = work_lengths[below(&random, 4)];
    spins = below(&random, 2);
    sleeps = below(&random, 3);
    churns = !below(&random, 4);
    bool is_sick = seed % 4 == 3;
    enum fault fault = seed / 4 % FAULTS;
    if (is_sick)
        stage(fault, &random);
    for (int number = 0; !is_sick && number < lock_count; number++) {
        kinds[number] = (enum kind)below(&random, KINDS);
        make_lock(number);
    }
    sem_init(&batons[0], 0, 1);
    sem_init(&batons[1], 0, 0);
    bool passes_batons = !is_sick && !below(&random, 8);
    pthread_t last = 0;
    for (int left = 2 + below(&random, MOST_WORKERS - 1); left > 0; left--)
        last = start_thread("worker", passes_batons ? pass_baton : keep_working);
    allow_tracing();
    say(!is_sick ? "healthy" : fault == EXIT ? "abandoned" : "deadlock");
    if ((is_sick && fault == UPGRADE) || below(&random, 2))
        pthread_join(last, NULL);
    pause();
}
