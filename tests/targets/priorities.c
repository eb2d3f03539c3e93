/* priorities: a SCHED_FIFO 80 thread computes for 4 ms in 8, and every 50 ms threads of priority 40
 * take both of two CPUs for 15 ms. It prints those CPUs. A line of input starts the load, which
 * ends by itself. Then it prints how often the first thread was stopped for over 8 ms. */
#include <sched.h>
#include <sys/resource.h>

#include "target.h"

enum { BURSTS = 30 };

static const double PERIOD = 0.05, BURST = 0.015, LONG_STOP = 0.008;
static double start;
static int cpus[2];
static pthread_barrier_t everyone;

static void take_cpu(int cpu, int priority)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0 ||
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) != 0) {
        say("cannot have real-time priorities on two CPUs");
        exit(1);
    }
    pthread_barrier_wait(&everyone);
}

FRAME void *run_bursts(void *cpu)
{
    take_cpu(*(int *)cpu, 40);
    pthread_barrier_wait(&everyone);
    for (int burst = 0; burst < BURSTS; burst++) {
        double due = start + burst * PERIOD, left = due - seconds_now();
        if (left > 0)
            usleep((useconds_t)(left * 1e6));
        burn_until(due + BURST);
    }
    return NULL;
}

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Only a stop is a voluntary switch here, so gaps from the hypervisor do not count. */
FRAME int count_long_stops(void)
{
    int stops = 0;
    for (; seconds_now() < start + BURSTS * PERIOD; usleep(4100)) {
        double before = seconds_now(), end = before + 0.004;
        for (long switches = voluntary_switches(); before < end;) {
            burn(20000);
            long later = voluntary_switches();
            double now = seconds_now();
            stops += now - before > LONG_STOP && voluntary_switches() != switches;
            switches = later;
            before = now;
        }
    }
    return stops;
}

int main(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    cpus[1] = CPU_SETSIZE - 1;
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    pthread_barrier_init(&everyone, NULL, 3);
    for (int i = 0; i < 2; i++)
        if (pthread_create(&(pthread_t){0}, NULL, run_bursts, &cpus[i]) != 0)
            abort();
    take_cpu(cpus[0], 80);
    say_ready();
    printf("%d,%d\n", cpus[0], cpus[1]);
    fflush(stdout);
    if (!await_line())
        return 0;
    start = seconds_now();
    pthread_barrier_wait(&everyone);
    printf("%d\n", count_long_stops());
}
