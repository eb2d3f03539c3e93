/* busy_threads N: that many busy threads on two CPUs, each three quarters in heavy(). */
#include <sched.h>

#include "target.h"

FRAME void spin(long rounds)
{
    burn(rounds);
}

FRAME void heavy(void)
{
    spin(300000);
}

FRAME void light(void)
{
    spin(100000);
}

FRAME void *work(void *unused)
{
    for (;;) {
        heavy();
        light();
    }
    return unused;
}

static void keep_two_cpus(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 2; cpu++)
        CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    keep_two_cpus();
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--)
        start_thread("busy", work);
    say_ready();
    await_end();
    return 0;
}
