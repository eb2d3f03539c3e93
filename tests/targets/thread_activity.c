/* Threads for `dump --watch`: one never moves, one naps, one is busy, and one is starved by it. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline, used))

static pthread_barrier_t started;
static volatile long work;

static void begin(const char *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
}

NOT_INLINED static void add(void)
{
    for (int i = 0; i < 10000; i++)
        work++;
}

NOT_INLINED static void subtract(void)
{
    for (int i = 0; i < 10000; i++)
        work--;
}

NOT_INLINED static void balance_books(void)
{
    while (work < 1000000000) {
        add();
        subtract();
    }
}

static void *frozen(void *unused)
{
    begin("frozen");
    pause();
    return unused;
}

static void *napping(void *unused)
{
    begin("napping");
    while (usleep(20000) == 0)
        continue;
    return unused;
}

static void *busy(void *unused)
{
    begin("busy");
    balance_books();
    return unused;
}

static void *starved(void *unused)
{
    begin("starved");
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    balance_books();
    return unused;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    void *(*const bodies[])(void *) = {frozen, napping, busy, starved};
    pthread_barrier_init(&started, NULL, 5);
    for (int i = 0; i < 4; i++)
        pthread_create(&(pthread_t){0}, NULL, bodies[i], NULL);
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    pause();
}
