/* futex_waits SCENARIO [free]: every thread waits on something of the C library's, whichever that
 * is. With "free", one more thread sleeps, and might yet release anything. */
#include <malloc.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target.h"

enum { PRIVATE_WAIT = 128 }; /* musl comes without the kernel's headers */

pthread_mutex_t first, second, robust, shared, inheriting, idle, retaken;
pthread_rwlock_t upgraded, written;
pthread_once_t once = PTHREAD_ONCE_INIT;
pthread_cond_t never_signalled, signalled;
pthread_barrier_t barrier;
sem_t empty;
int own_word = 2;

static pthread_t main_thread;
static atomic_int arrived;
static const struct timespec far_off = {.tv_sec = 1L << 33};

#define PART(name, ...)   \
    FRAME void name(void) \
    {                     \
        __VA_ARGS__;      \
    }

static void *run_part(void *part)
{
    ((void (*)(void))part)();
    return NULL;
}

static pthread_t start(const char *name, void (*part)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_part, (void *)part) != 0)
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

/* A thread is named for the function in which it waits, in at most 15 bytes. */
#define START(part) start(#part, part)

static void meet(int count)
{
    arrived++;
    while (arrived < count)
        sched_yield();
}

static pthread_mutex_t *make_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int),
                                   int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (set(&attributes, value) != 0 || pthread_mutex_init(mutex, &attributes) != 0)
        abort();
    return mutex;
}

#define LOCK_TWICE(mutex) pthread_mutex_lock(mutex), pthread_mutex_lock(mutex)

PART(left, pthread_mutex_lock(&first); meet(2); pthread_mutex_lock(&second))
PART(right, pthread_mutex_lock(&second); meet(2); pthread_mutex_lock(&first))
PART(crossed, START(left); pthread_join(START(right), NULL))

PART(want_first, pthread_mutex_lock(&first))
PART(join_cycle, pthread_mutex_lock(&first); pthread_join(START(want_first), NULL))

PART(upgrade, pthread_rwlock_rdlock(&upgraded); pthread_rwlock_wrlock(&upgraded))
PART(initialise, pthread_once(&once, initialise))
PART(want_to_read, pthread_rwlock_rdlock(&written))
PART(want_stream, fputs("text", stderr))
PART(want_robust, pthread_mutex_lock(&robust))
PART(want_shared, pthread_mutex_lock(&shared))
PART(want_inheriting, pthread_mutex_lock(&inheriting))
PART(want_end, pthread_join(main_thread, NULL))
PART(retake, pthread_mutex_lock(&retaken); meet(2); pthread_cond_wait(&signalled, &retaken))

/* The main thread holds all that has a holder, and joins a thread that waits for none. */
static void locks(void)
{
    pthread_mutex_lock(make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST));
    pthread_mutex_lock(make_mutex(&shared, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED));
    pthread_mutex_lock(
        make_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT));
    pthread_rwlock_wrlock(&written);
    flockfile(stderr);
    START(retake);
    meet(2);
    pthread_mutex_lock(&retaken);
    pthread_cond_signal(&signalled);
    pthread_mutex_lock(&first);
    START(want_first);
    START(want_to_read);
    START(want_stream);
    START(want_robust);
    START(want_shared);
    START(want_inheriting);
    START(want_end);
    START(initialise);
    pthread_join(START(upgrade), NULL);
}

/* A handler calls a function that it has interrupted, with the function's lock held. */
#ifdef __GLIBC__
PART(reenter, malloc_trim(0)) /* NOLINT(bugprone-signal-handler) */
#else
PART(reenter, tzset())
#endif

static void on_signal(int number)
{
    (void)number;
    reenter();
}

static void interrupt_locked_function(void)
{
#ifdef __GLIBC__
    signal(SIGPIPE, on_signal);
    int ends[2];
    if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0)
        abort();
    close(ends[0]);
    malloc_stats();
#else
    signal(SIGSEGV, on_signal);
    static char *unreadable[2];
    unreadable[0] = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    environ = unreadable;
    tzset();
#endif
}

/* A library takes its own locks only if there is a second thread. */
PART(reentered, pthread_join(start("reenter", interrupt_locked_function), NULL))

PART(refused, make_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
     LOCK_TWICE(&inheriting))

PART(condition, pthread_mutex_lock(&idle); pthread_cond_wait(&never_signalled, &idle))
PART(semaphore, sem_init(&empty, 0, 0); sem_wait(&empty))
PART(shared_sem, sem_init(&empty, 1, 0); sem_wait(&empty))
PART(own_futex, syscall(SYS_futex, &own_word, PRIVATE_WAIT, own_word, NULL))
PART(condition_in_once, pthread_once(&once, condition))
PART(own_futex_in_once, own_word = 1; pthread_once(&once, own_futex))
PART(at_barrier, pthread_barrier_wait(&barrier))

/* A barrier waits on a value that grows with each round, and so passes those of locks. */
PART(pass_barrier, pthread_barrier_init(&barrier, NULL, 2); START(at_barrier); at_barrier();
     at_barrier())

/* It has a name like the library's, and makes the same call itself. */
FRAME void pthread_mutex_lock_own(void)
{
#ifdef __x86_64__
    register long timeout __asm__("r10") = 0;
    long result = SYS_futex;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(&own_word), "S"(PRIVATE_WAIT), "d"(2), "r"(timeout)
                     : "rcx", "r11", "memory");
#else
    register void *word __asm__("x0") = &own_word;
    register long operation __asm__("x1") = PRIVATE_WAIT, value __asm__("x2") = 2;
    register long timeout __asm__("x3") = 0, number __asm__("x8") = SYS_futex;
    __asm__ volatile("svc #0"
                     : "+r"(word)
                     : "r"(operation), "r"(value), "r"(timeout), "r"(number)
                     : "memory", "x30");
#endif
}

PART(timed, pthread_mutex_lock(&first); pthread_mutex_timedlock(&first, &far_off))
PART(timed_rwlock, pthread_rwlock_rdlock(&upgraded);
     pthread_rwlock_timedwrlock(&upgraded, &far_off))
PART(timed_join, pthread_timedjoin_np(START(upgrade), NULL, &far_off))

/* Another process may be the reader. */
static void upgrade_in_shared_memory(void)
{
    pthread_rwlock_t *lock =
        mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(lock, &attributes);
    pthread_rwlock_rdlock(lock);
    pthread_rwlock_wrlock(lock);
}

PART(shared_upgrade, pthread_rwlockattr_t attributes; pthread_rwlockattr_init(&attributes);
     pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
     pthread_rwlock_init(&upgraded, &attributes); upgrade())

PART(nap, usleep(50))

static void jostle(void)
{
    pthread_once(&once, nap);
    for (int i = 0; i < 5000; i++) {
        (i % 4 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&written);
        pthread_mutex_lock(&first);
        flockfile(stderr);
        if (i % 5 == 0)
            nap();
        funlockfile(stderr);
        pthread_mutex_unlock(&first);
        pthread_rwlock_unlock(&written);
    }
}

/* No thread is free for long: each is mostly in a lock or a join. */
static void contend(void)
{
    for (;;) {
        once = (pthread_once_t)PTHREAD_ONCE_INIT;
        pthread_t threads[] = {START(jostle), START(jostle), START(jostle), START(jostle)};
        for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
            pthread_join(threads[i], NULL);
    }
}

PART(stay_free, for (;;) sleep(1000))

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"crossed", crossed},
        {"join_cycle", join_cycle},
        {"locks", locks},
        {"upgrade", upgrade},
        {"shared_upgrade", shared_upgrade},
        {"shared_memory", upgrade_in_shared_memory},
        {"once", initialise},
        {"reenter", reentered},
        {"refused", refused},
        {"condition", condition},
        {"semaphore", semaphore},
        {"shared_sem", shared_sem},
        {"barrier", pass_barrier},
        {"own_futex", own_futex},
        {"own_name", pthread_mutex_lock_own},
        {"condition_in_once", condition_in_once},
        {"own_futex_in_once", own_futex_in_once},
        {"timed", timed},
        {"timed_rwlock", timed_rwlock},
        {"timed_join", timed_join},
        {"contended", contend},
    };
    main_thread = pthread_self();
    prctl(PR_SET_NAME, "main");
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) != 0)
            continue;
        if (count > 2)
            START(stay_free);
        say_ready();
        scenarios[i].run();
    }
    return 2;
}
