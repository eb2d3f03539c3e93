/* request_pool threads|processes IDLE HELD [busy]: a server with a worker for each client. IDLE
 * workers wait for a request, and HELD ones have one that waits for a row, as in a database. A
 * larger pool with another job waits through the same wrapper.
 *
 * request_pool brief: starts a thread for each request, one after another.
 *
 * request_pool shape roles|hang|prefork: an idle listener and workers with one entry function;
 * workers behind one that waits deep down with a lock; idle processes that take turns to accept. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline, used))

enum { FLUSHERS = 12, REQUEST_MS = 150 };

static volatile long work; /* counted after each call, so that none is a tail call */

NOT_INLINED static void wait_for_event(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (work >= 0)
        pthread_cond_wait(&never, &mutex);
}

#define CALLER(name, callee)           \
    NOT_INLINED static void name(void) \
    {                                  \
        callee();                      \
        work++;                        \
    }

CALLER(lock_row, wait_for_event)
CALLER(update_row, lock_row)
CALLER(execute, update_row)
CALLER(await_dirty_pages, wait_for_event)

NOT_INLINED static void read_request(int client)
{
    poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, -1);
    work++;
}

NOT_INLINED static void *serve(void *has_request)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 ||
        (has_request && write(ends[1], "u", 1) != 1))
        abort();
    read_request(ends[0]);
    execute();
    return NULL;
}

NOT_INLINED static void *flush(void *unused)
{
    await_dirty_pages();
    return unused;
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

NOT_INLINED static void *request(void *unused)
{
    /* By the clock, so that it outweighs a thread's waits for a CPU as it starts and ends. */
    for (long end = milliseconds() + REQUEST_MS; milliseconds() < end;)
        for (long i = 0; i < 1000000; i++)
            work++;
    return unused;
}

static int listener;

NOT_INLINED static void *play_role(void *is_worker)
{
    if (is_worker)
        execute();
    else
        work += accept(listener, NULL, NULL);
    return NULL;
}

NOT_INLINED static void *execute_with_lock(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    execute();
    return unused;
}

NOT_INLINED static void *accept_in_turn(void *unused)
{
    flock(creat("lock", S_IRWXU), LOCK_EX);
    work += accept(listener, NULL, NULL);
    return unused;
}

NOT_INLINED static void start(int as_process, void *(*body)(void *), void *argument)
{
    if (!as_process) {
        pthread_create(&(pthread_t){0}, NULL, body, argument);
    } else if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        body(argument);
        _exit(0);
    }
}

static void start_shape(const char *shape)
{
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0 ||
        listen(listener, 1) != 0)
        abort();
    int forks = strcmp(shape, "prefork") == 0, hangs = strcmp(shape, "hang") == 0;
    /* The one that gets the lock is started from a place of its own. */
    if (forks) {
        start(forks, accept_in_turn, NULL);
        usleep(50000);
    }
    for (int i = forks; i < 6; i++)
        start(forks,
              forks   ? accept_in_turn
              : hangs ? execute_with_lock
                      : play_role,
              i ? &listener : NULL);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc == 3)
        start_shape(argv[2]);
    if (argc >= 4) {
        int as_process = strcmp(argv[1], "processes") == 0;
        long idle = strtol(argv[2], NULL, 10), held = strtol(argv[3], NULL, 10);
        for (long i = 0; i < FLUSHERS + idle + held; i++)
            start(as_process, i < FLUSHERS ? flush : serve, i >= FLUSHERS + idle ? argv : NULL);
    }
    puts("ready");
    fflush(stdout);
    for (pthread_t thread; argc == 2 && pthread_create(&thread, NULL, request, NULL) == 0;)
        pthread_join(thread, NULL);
    if (argc == 5)
        for (;;)
            request(NULL);
    pause();
}
