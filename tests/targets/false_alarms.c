/* false_alarms SCENARIO: waits that look like a deadlock and are none, and their stuck twins. It
 * runs until it is killed. */
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "settled.h"

pthread_mutex_t lock;
pthread_rwlock_t table;
sem_t tokens;
static int ends[2];

static void write_byte(int number)
{
    if (write(ends[1], &number, 1) != 1)
        abort();
}

static void read_own_pipe(int signal_number)
{
    char byte;
    signal(signal_number, write_byte);
    say_ready();
    if (pipe(ends) != 0 || read(ends[0], &byte, 1) != 1)
        abort();
}

static void lock_file_twice(int signal_number)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    if (signal_number == SIGUSR1)
        timer_create(CLOCK_MONOTONIC, &event, &timer);
    signal(signal_number, write_byte);
    flock(creat("lock", S_IRWXU), LOCK_EX);
    say_ready();
    flock(creat("lock", S_IRWXU), LOCK_EX);
}

FRAME void *want_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

/* The child has the mutex, which still bears its parent's id. */
static void fork_with_lock(int joins)
{
    pthread_mutex_lock(&lock);
    if (fork()) {
        wait(NULL);
        return;
    }
    pthread_t waiter = start_thread("waiter", want_lock);
    say_ready_when_settled();
    if (joins)
        pthread_join(waiter, NULL);
    pause();
}

static void *leave_locked(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

static void abandon_after_fork(int unused)
{
    (void)unused;
    if (fork()) {
        wait(NULL);
        return;
    }
    pthread_join(start_thread("holder", leave_locked), NULL);
    start_thread("waiter", want_lock);
    say_ready_when_settled();
    pause();
}

static void *unlock_then_lock_twice(void *unused)
{
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&lock);
    return want_lock(unused);
}

static void unlock_too_often(int unused)
{
    (void)unused;
    start_thread("waiter", unlock_then_lock_twice);
    say_ready_when_settled();
    pause();
}

/* A futex of the program's own, on its stack, whose value looks like an rwlock's or like none. */
static void wait_on_counter(int value)
{
    _Alignas(8) int words[16] = {value};
    signal(SIGALRM, write_byte);
    say_ready();
    syscall(SYS_futex, words, FUTEX_WAIT_BITSET_PRIVATE, value, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

FRAME void *keep_retrying(void *unused)
{
    for (struct timespec soon;; pthread_mutex_timedlock(&lock, &soon)) {
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_sec += soon.tv_nsec >= 999000000;
        soon.tv_nsec = (soon.tv_nsec + 1000000) % 1000000000;
    }
    return unused;
}

FRAME void hog(int retriers)
{
    pthread_mutex_lock(&lock);
    start_thread("waiter", want_lock);
    while (count_awake_threads() > 1)
        sched_yield();
    for (int i = 0; i < retriers; i++)
        start_thread("retrier", keep_retrying);
    for (say_ready();;)
        burn(1000);
}

FRAME void *upgrade(void *unused)
{
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_wrlock(&table);
    return unused;
}

FRAME void *want_token(void *unused)
{
    sem_wait(&tokens);
    return unused;
}

FRAME void *doze(void *unused)
{
    for (;;)
        sleep(1000);
    return unused;
}

enum { ALONE, WITH_CONSUMER, WITH_SLEEPER };

static void upgrade_and_join(int company)
{
    sem_init(&tokens, 0, 0);
    if (company != ALONE)
        start_thread("other", company == WITH_CONSUMER ? want_token : doze);
    pthread_t upgrader = start_thread("upgrader", upgrade);
    say_ready_when_settled();
    pthread_join(upgrader, NULL);
}

static void join_sleeper(int unused)
{
    (void)unused;
    pthread_t sleeper = start_thread("sleeper", doze);
    say_ready_when_settled();
    pthread_join(sleeper, NULL);
}

FRAME void sleep_under_lock(void)
{
    usleep(3000);
}

FRAME void spin_under_lock(void)
{
    burn_until(seconds_now() + 3e-3);
}

static void (*under_lock)(void);

FRAME void *take_turns(void *unused)
{
    for (;; usleep(500)) {
        pthread_mutex_lock(&lock);
        under_lock();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void contend(int spins)
{
    under_lock = spins ? spin_under_lock : sleep_under_lock;
    for (int i = 0; i < 8; i++)
        start_thread("worker", take_turns);
    say_ready();
    pause();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(int argument);
        int argument;
    } scenarios[] = {
        {"self-pipe", read_own_pipe, SIGTERM},
        {"flock-alarm", lock_file_twice, SIGALRM},
        {"flock-timer", lock_file_twice, SIGUSR1},
        {"flock", lock_file_twice, SIGINT},
        {"fork", fork_with_lock, 0},
        {"fork-and-join", fork_with_lock, 1},
        {"upgrade", upgrade_and_join, ALONE},
        {"upgrade-and-consumer", upgrade_and_join, WITH_CONSUMER},
        {"upgrade-and-sleeper", upgrade_and_join, WITH_SLEEPER},
        {"abandon-after-fork", abandon_after_fork, 0},
        {"stray-unlock", unlock_too_often, 0},
        {"counter-0", wait_on_counter, 0},
        {"counter-26", wait_on_counter, 26},
        {"hog", hog, 8},
        {"join", join_sleeper, 0},
        {"sleep-under-lock", contend, 0},
        {"spin-under-lock", contend, 1},
    };
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0)
            scenarios[i].run(scenarios[i].argument);
    return 2;
}
