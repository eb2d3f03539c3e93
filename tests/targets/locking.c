/* locking SCENARIO: threads that wait for locks, each named for its part. It runs until it is
 * killed, since a wait for input would draw the tests into each dump. */
#include <linux/futex.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "settled.h"

pthread_mutex_t ring[3], plain, recursive, checking, timed, robust, inheriting, retaken, idle;
pthread_rwlock_t written, being_read;
pthread_rwlock_t favours_writers = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_cond_t never_signalled, signalled;
sem_t empty;
struct {
    long before[5];
    pthread_mutex_t lock;
} account;

/* A program's own futex, laid out like a mutex that a live thread holds. */
_Alignas(8) int lookalike[10] = {2, 0, 0, 1};

static pthread_mutex_t *shared;
static FILE *stream;
static pthread_t holder;
static atomic_int arrived;
static int ring_size;
static const struct timespec far_off = {.tv_sec = 1L << 33};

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

static void await_arrivals(int count)
{
    while (arrived < count)
        sched_yield();
}

static void make_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (set(&attributes, value) != 0 || pthread_mutex_init(mutex, &attributes) != 0)
        abort();
}

#define PART(name, ...)   \
    FRAME void name(void) \
    {                     \
        __VA_ARGS__;      \
    }

PART(want_plain, pthread_mutex_lock(&plain))
PART(want_recursive, pthread_mutex_lock(&recursive))
PART(want_checking, pthread_mutex_lock(&checking))
PART(want_timed, pthread_mutex_timedlock(&timed, &far_off))
PART(want_robust, pthread_mutex_lock(&robust))
PART(want_inheriting, pthread_mutex_lock(&inheriting))
PART(want_member, pthread_mutex_lock(&account.lock))
PART(want_shared, pthread_mutex_lock(shared))
PART(want_to_read, pthread_rwlock_rdlock(&written))
PART(want_to_write, pthread_rwlock_wrlock(&written))
PART(want_readers_out, pthread_rwlock_wrlock(&being_read))
PART(want_favour, pthread_rwlock_wrlock(&favours_writers))
PART(give_way, pthread_rwlock_rdlock(&favours_writers))
PART(want_stdout, flockfile(stdout))
PART(want_stream, fputs("text", stream))
PART(want_end, pthread_join(holder, NULL))
PART(want_token, sem_wait(&empty))
PART(want_signal, pthread_mutex_lock(&idle); pthread_cond_wait(&never_signalled, &idle))
PART(retake, pthread_mutex_lock(&retaken); arrived++; pthread_cond_wait(&signalled, &retaken))
PART(wait_on_lookalike, syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 2, NULL))
PART(want_lookalike, wait_on_lookalike())
PART(lock_twice, pthread_mutex_lock(&plain); pthread_mutex_lock(&plain))
PART(inherit_twice, pthread_mutex_lock(&inheriting); pthread_mutex_lock(&inheriting))
PART(hold_plain, pthread_mutex_lock(&plain); arrived++; pause())
PART(hold_stderr, flockfile(stderr); arrived++; pause())
PART(leave_locked, pthread_mutex_lock(&plain))

static void hold_everything(void)
{
    pthread_mutex_t *mutexes[] = {&plain,  &recursive,  &recursive, &checking,    &timed,
                                  &robust, &inheriting, &retaken,   &account.lock};
    for (size_t i = 0; i < sizeof mutexes / sizeof *mutexes; i++)
        pthread_mutex_lock(mutexes[i]);
    pthread_cond_signal(&signalled);
    pthread_rwlock_wrlock(&written);
    pthread_rwlock_rdlock(&being_read);
    pthread_rwlock_rdlock(&being_read);
    pthread_rwlock_rdlock(&favours_writers);
    flockfile(stdout);
    flockfile(stream);
    lookalike[2] = gettid();
    arrived++;
    pause();
}

static void every_kind(void)
{
    make_mutex(&recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    make_mutex(&checking, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    make_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    sem_init(&empty, 0, 0);
    stream = fdopen(dup2(STDERR_FILENO, 40), "w");
    start("retaken", retake);
    await_arrivals(1);
    holder = start("holder", hold_everything);
    await_arrivals(2);
    start("plain", want_plain);
    start("recursive", want_recursive);
    start("checking", want_checking);
    start("timed", want_timed);
    start("robust", want_robust);
    start("inheriting", want_inheriting);
    start("member", want_member);
    start("reader", want_to_read);
    start("writer", want_to_write);
    start("after_readers", want_readers_out);
    start("favoured", want_favour);
    start("stdout", want_stdout);
    start("stream", want_stream);
    start("join", want_end);
    start("semaphore", want_token);
    start("condition", want_signal);
    start("lookalike", want_lookalike);
    while (count_awake_threads() > 1)
        sched_yield();
    start("giving_way", give_way);
}

static int take_place(void)
{
    static atomic_int places;
    int place = places++;
    pthread_mutex_lock(&ring[place]);
    arrived++;
    await_arrivals(ring_size);
    return (place + 1) % ring_size;
}

PART(want_next, pthread_mutex_lock(&ring[take_place()]))
PART(want_next_a_while, pthread_mutex_timedlock(&ring[take_place()], &far_off))

static void make_ring(int size, void (*last)(void))
{
    static const char *const names[] = {"ring0", "ring1", "ring2"};
    ring_size = size;
    for (int i = 0; i < size; i++) {
        start(names[i], i == size - 1 ? last : want_next);
        await_arrivals(i + 1);
    }
}

/* Only the child returns. */
static void become_child(void)
{
    pid_t child = fork();
    if (child) {
        waitpid(child, NULL, 0);
        _exit(0);
    }
}

static void share(int holder_stays)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    make_mutex(shared, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_NAME, "holder");
        allow_tracing();
        pthread_mutex_lock(shared);
        if (holder_stays)
            pause();
        _exit(0);
    }
    while (pthread_mutex_trylock(shared) == 0) {
        pthread_mutex_unlock(shared);
        sched_yield();
    }
    if (!holder_stays)
        waitpid(child, NULL, 0);
    start("waiter", want_shared);
}

static void jostle(void)
{
    for (int i = 0; i < 20; i++) {
        pthread_mutex_t *outer = i % 3 ? &plain : &robust;
        pthread_mutex_lock(outer);
        pthread_mutex_lock(&ring[i % 2]);
        (i % 4 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&written);
        flockfile(stderr);
        if (i % 5 == 0)
            usleep(50);
        funlockfile(stderr);
        pthread_rwlock_unlock(&written);
        pthread_mutex_unlock(&ring[i % 2]);
        pthread_mutex_unlock(outer);
    }
}

/* Owners come and go all the time, so that one that was just read has often exited. */
PART(keep_jostling, for (;;) pthread_join(start("jostler", jostle), NULL))

PART(stay_jostling, for (;;) jostle())

static void contend(void)
{
    make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    for (int i = 0; i < 8; i++)
        start("starter", keep_jostling);
    for (int i = 0; i < 4; i++)
        start("jostler", stay_jostling);
    say_ready();
    pause();
}

PART(keep_trimming, for (;;) malloc_trim(0))

/* malloc_stats() prints while it has the arena. */
static void block_arena(void)
{
    start("holder", hold_stderr);
    await_arrivals(1);
    start("waiter", keep_trimming);
    say_ready();
    malloc_stats();
}

PART(ring_of_two, make_ring(2, want_next))
PART(ring_of_three, make_ring(3, want_next))
PART(inheriting_ring, for (int i = 0; i < 2; i++)
                          make_mutex(&ring[i], pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
     ring_of_two())
PART(timed_ring, make_ring(2, want_next_a_while))
PART(self_lock, start("waiter", lock_twice))
PART(refused, make_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
     start("waiter", inherit_twice))
PART(exited, pthread_join(start("holder", leave_locked), NULL); start("waiter", want_plain))
PART(forked, start("holder", hold_plain); await_arrivals(1); become_child();
     start("waiter", want_plain))
PART(shared_held, share(1))
PART(shared_left, share(0))

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*set_up)(void);
    } scenarios[] = {
        {"kinds", every_kind},
        {"two", ring_of_two},
        {"three", ring_of_three},
        {"timed", timed_ring},
        {"self", self_lock},
        {"refused", refused},
        {"exited", exited},
        {"forked", forked},
        {"shared", shared_held},
        {"contended", contend},
        {"arena", block_arena},
        {"shared-left", shared_left},
        {"inheriting", inheriting_ring},
    };
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].set_up();
            say_ready_when_settled();
            pause();
        }
    return 2;
}
