/* many_sleepers SLEEPERS [BURSTERS REST]: a busy thread, started in the middle of that many that
 * sleep for ever. For each line of input it prints the busy thread's id.
 *
 * With BURSTERS there is no busy thread. Instead, that many work for 1 ms at random moments, on
 * average REST seconds apart. For each line of input it then prints how many seconds the bursts
 * have taken so far. */
#include <math.h>
#include <stdatomic.h>

#include "sleepers.h"

static const double BURST = 1e-3;
static double mean_rest;
static atomic_long burst_microseconds;
static atomic_int busy_id;

FRAME void *spin(void *unused)
{
    busy_id = gettid();
    for (;;)
        burn(1000000);
    return unused;
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* An amount of work, not a deadline, which would end it the moment that it resumed from a wait for
 * a CPU. */
FRAME void burst(void)
{
    double start = seconds_now();
    for (double end = cpu_seconds() + BURST; cpu_seconds() < end;)
        burn(50000);
    burst_microseconds += lround((seconds_now() - start) * 1e6);
}

FRAME void *burst_rarely(void *unused)
{
    pid_t tid = gettid();
    unsigned short seed[3] = {0, (unsigned short)tid, (unsigned short)(tid >> 16)};
    for (;;) {
        usleep((useconds_t)(-log1p(-erand48(seed)) * mean_rest * 1e6));
        burst();
    }
    return unused;
}

int main(int argc, char **argv)
{
    long sleepers = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long bursters = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    mean_rest = bursters ? strtod(argv[3], NULL) : 0;
    start_sleepers(sleepers / 2);
    for (long i = 0; i < bursters; i++)
        start_thread("burster", burst_rarely);
    if (!bursters)
        start_thread("busy", spin);
    start_sleepers(sleepers - sleepers / 2);
    while (!bursters && !busy_id)
        sched_yield();
    for (say_ready(); await_line(); fflush(stdout))
        printf("%f\n", bursters ? (double)burst_microseconds / 1e6 : busy_id);
}
