/* A thread in each call that a stop can damage. At the end, each says what it suffered.
 * The first line of input starts the slow reader. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>

#include "target.h"

enum { TIMEOUT_MS = 100, LARGE = 1 << 20 };

/* A timeout that starts over at its end doubles. */
#define STRETCH (0.8 * TIMEOUT_MS / 1e3)

static const struct timespec timeout = {.tv_nsec = TIMEOUT_MS * 1000000L};
static atomic_bool is_over;
static int epoll_fd, semaphores, quiet[2], stuck[2], drained[2], trickled[2];
static char bytes[LARGE];
static sigset_t unsent;
static sem_t interrupted;
static volatile sig_atomic_t handled;

static long in_epoll_wait(void)
{
    return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, TIMEOUT_MS);
}

static long in_epoll_pwait(void)
{
    return epoll_pwait(epoll_fd, &(struct epoll_event){0}, 1, TIMEOUT_MS, &unsent);
}

static long in_sigtimedwait(void)
{
    return sigtimedwait(&unsent, NULL, &timeout);
}

static long in_semop(void)
{
    return semop(semaphores, &(struct sembuf){.sem_op = -1}, 1);
}

static long in_semtimedop(void)
{
    return semtimedop(semaphores, &(struct sembuf){.sem_num = 1, .sem_op = -1}, 1, &timeout);
}

static long in_recv(void)
{
    return recv(quiet[0], &(char){0}, 1, 0);
}

static long in_stuck_write(void)
{
    return write(stuck[1], bytes, LARGE);
}

static long in_drained_write(void)
{
    return write(drained[1], bytes, LARGE);
}

static long in_drained_send(void)
{
    return send(trickled[1], bytes, LARGE, 0);
}

static long work_then_epoll(void)
{
    burn_until(seconds_now() + 300e-6);
    return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 1);
}

/* Enters its call so often that some stops are sure to catch it there. */
static long work_then_sigtimedwait(void)
{
    burn(20000);
    return sigtimedwait(&unsent, NULL, &(struct timespec){.tv_nsec = 10000});
}

static struct waiter {
    const char *name;
    long (*call)(void);
    double seconds; /* 0 if it has no timeout */
    long calls, eintrs, shorts, stretches;
    pthread_t thread;
} waiters[] = {
    {"epoll_wait", in_epoll_wait, .seconds = TIMEOUT_MS / 1e3},
    {"epoll_pwait", in_epoll_pwait, .seconds = TIMEOUT_MS / 1e3},
    {"sigtimedwait", in_sigtimedwait, .seconds = TIMEOUT_MS / 1e3},
    {"semop", in_semop, .seconds = 0},
    {"semtimedop", in_semtimedop, .seconds = TIMEOUT_MS / 1e3},
    {"recv", in_recv, .seconds = TIMEOUT_MS / 1e3},
    {"stuck_write", in_stuck_write, .seconds = 0},
    {"drained_write", in_drained_write, .seconds = 0},
    {"drained_send", in_drained_send, .seconds = 0},
    {"alternating", work_then_epoll, .seconds = 1e-3},
    {"restless", work_then_sigtimedwait, .seconds = 1e-5},
};
#define WAITERS_END (waiters + sizeof waiters / sizeof *waiters)

/* A clock that stands still while the thread waits for a CPU, so that load stretches nothing. */
static double unqueued_seconds(int schedstat_fd)
{
    for (double before = -1;;) {
        char text[80] = "";
        double now = seconds_now();
        if (pread(schedstat_fd, text, sizeof text - 1, 0) <= 0)
            return now;
        double queued = strtod(strchr(text, ' '), NULL) / 1e9;
        if (queued == before)
            return now - queued;
        before = queued;
    }
}

static void *wait_repeatedly(void *argument)
{
    struct waiter *waiter = argument;
    int schedstat_fd = open("/proc/thread-self/schedstat", O_RDONLY);
    while (!is_over) {
        double start = unqueued_seconds(schedstat_fd);
        long result;
        while ((result = waiter->call()) < 0 && errno == EINTR)
            waiter->eintrs++;
        waiter->calls++;
        waiter->shorts += result > 0 && result < LARGE;
        waiter->stretches +=
            waiter->seconds && unqueued_seconds(schedstat_fd) - start > waiter->seconds + STRETCH;
    }
    return NULL;
}

static void *drain(void *argument)
{
    char piece[32 << 10];
    while (read(*(int *)argument, piece, sizeof piece) > 0)
        usleep(500);
    return NULL;
}

static void on_signal(int number)
{
    (void)number;
    handled++;
}

/* SIGUSR1 is open only inside the call, so each run of the handler must end it with EINTR. */
static void *be_interrupted(void *lost)
{
    for (;;) {
        int before = handled;
        burn(20000);
        bool failed = epoll_pwait(epoll_fd, &(struct epoll_event){0}, 1, 1, &unsent) < 0;
        if (handled != before) {
            *(atomic_long *)lost += !failed;
            sem_post(&interrupted);
        }
    }
    return NULL;
}

static void *interrupt(void *lost)
{
    pthread_t thread;
    pthread_create(&thread, NULL, be_interrupted, lost);
    for (; !is_over; usleep(200)) {
        pthread_kill(thread, SIGUSR1);
        sem_wait(&interrupted);
    }
    return NULL;
}

static void set_up(void)
{
    sigset_t blocked;
    sigemptyset(&unsent);
    sigaddset(&unsent, SIGUSR2);
    blocked = unsent;
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGUSR1, on_signal);
    sem_init(&interrupted, 0, 0);
    epoll_fd = epoll_create1(0);
    semaphores = semget(IPC_PRIVATE, 2, 0600);
    struct timeval limit = {.tv_usec = TIMEOUT_MS * 1000L};
    if (semaphores < 0 || pipe(stuck) || pipe(drained) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, trickled) ||
        setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit))
        abort();
}

int main(void)
{
    static atomic_long lost;
    pthread_t interrupter, reader;
    set_up();
    for (struct waiter *waiter = waiters; waiter < WAITERS_END; waiter++) {
        pthread_create(&waiter->thread, NULL, wait_repeatedly, waiter);
        pthread_setname_np(waiter->thread, waiter->name);
    }
    pthread_create(&interrupter, NULL, interrupt, &lost);
    pthread_setname_np(pthread_self(), "listener");
    say_ready();
    await_line();
    pthread_create(&reader, NULL, drain, &drained[0]);
    pthread_create(&reader, NULL, drain, &trickled[0]);
    await_end();

    is_over = true;
    pthread_create(&reader, NULL, drain, &stuck[0]);
    semop(semaphores, &(struct sembuf){.sem_op = 1}, 1);
    for (struct waiter *waiter = waiters; waiter < WAITERS_END; waiter++) {
        pthread_join(waiter->thread, NULL);
        printf("%s:%s%s%s%s\n", waiter->name, waiter->calls ? "" : " idle",
               waiter->eintrs ? " EINTR" : "", waiter->shorts ? " short" : "",
               waiter->stretches ? " stretched" : "");
    }
    semctl(semaphores, 0, IPC_RMID);
    pthread_join(interrupter, NULL);
    printf("signalled:%s%s\n", handled ? "" : " idle", lost ? " uninterrupted" : "");
    return 0;
}
