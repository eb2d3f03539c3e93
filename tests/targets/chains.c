/* chains PLACE: a thread named "worker" goes through outer() and middle() to PLACE, and stays. */
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>

#include "target.h"

enum { DEPTH = 600, FRAME_BYTES = 1024 };

static sem_t arrived;
static volatile int forever = 1;
static void (*place)(void);

FRAME void spin(void)
{
    sem_post(&arrived);
    while (forever)
        continue;
}

FRAME void doze(void)
{
    sem_post(&arrived);
    while (forever)
        sleep(1000);
}

/* A stop would make this call fail with EINTR. */
FRAME void await_events(void)
{
    struct epoll_event event;
    int poller = epoll_create1(0);
    sem_post(&arrived);
    epoll_wait(poller, &event, 1, -1);
    say("woken");
}

FRAME void read_clock(void)
{
    sem_post(&arrived);
    for (struct timespec now; forever;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void handler(int number)
{
    (void)number;
    spin(); /* NOLINT(bugprone-signal-handler): it calls only sem_post(), which is safe */
}

FRAME void signal_self(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

FRAME void descend(int levels)
{
    char ballast[FRAME_BYTES];
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (levels > 1)
        descend(levels - 1);
    else
        spin();
}

FRAME void dive(void)
{
    descend(DEPTH);
}

FRAME void middle(void)
{
    place();
}

FRAME void outer(void)
{
    middle();
}

FRAME void *worker(void *unused)
{
    outer();
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } places[] = {{"spin", spin},       {"doze", doze},          {"epoll", await_events},
                  {"vdso", read_clock}, {"signal", signal_self}, {"deep", dive}};
    for (size_t i = 0; argc == 2 && i < sizeof places / sizeof *places; i++)
        if (strcmp(argv[1], places[i].name) == 0)
            place = places[i].function;
    if (!place)
        return 2;
    sem_init(&arrived, 0, 0);
    start_thread("worker", worker);
    sem_wait(&arrived);
    say_ready();
    await_end();
}
