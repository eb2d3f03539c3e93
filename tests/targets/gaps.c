/* gaps [SLEEPERS]: spins on the clock, 30 frames deep, until SIGTERM. Then prints, in nanoseconds,
 * each gap between two readings in which the thread was stopped.
 *
 * The thread never sleeps, so only a stop raises its count of voluntary context switches. Gaps from
 * interrupts, preemption or the hypervisor leave that count alone, and are left out. */
#include <signal.h>
#include <sys/resource.h>

#include "sleepers.h"

enum { DEPTH = 30, MOST_PAUSES = 1 << 16 };

static const double SHORTEST_GAP = 2e-6, WARM_UP = 0.2;
static volatile sig_atomic_t is_over;
static double pauses[MOST_PAUSES];
static int pause_count;

static void end(int number)
{
    is_over = number;
}

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

FRAME void watch_clock(void)
{
    burn_until(seconds_now() + WARM_UP);
    say_ready();
    long switches = voluntary_switches();
    for (double before = seconds_now(); !is_over && pause_count < MOST_PAUSES;) {
        double now = seconds_now();
        if (now - before > SHORTEST_GAP) {
            long earlier = switches;
            switches = voluntary_switches();
            /* Read again, since the stop may have come during getrusage(). */
            now = seconds_now();
            if (switches != earlier)
                pauses[pause_count++] = now - before;
        }
        before = now;
    }
}

FRAME void nest(int levels)
{
    if (levels > 1)
        nest(levels - 1);
    else
        watch_clock();
}

int main(int argc, char **argv)
{
    signal(SIGTERM, end);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    start_sleepers(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    nest(DEPTH);
    for (int i = 0; i < pause_count; i++)
        printf("%.0f\n", pauses[i] * 1e9);
}
