/* steady_work MODE: threads that run nearly all the time. What they do goes by the clock.
 *
 *     cycle    every 10 ms, a quarter in first() and the rest in second()
 *     deep     a tenth of each second under 48 KiB of frames
 *     stall    sleeps for a fifth of every half second
 *     burst    spins, while another thread works for a tenth of every 400 ms
 *     read     16 threads read /dev/zero in large pieces. A line of input gets the short counts. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "target.h"

enum { DEEP_LEVELS = 48, READERS = 16, PIECE = 1 << 20 };

static atomic_int short_reads;

static double phase(double period)
{
    return fmod(seconds_now(), period) / period;
}

FRAME void first(void)
{
    while (phase(0.01) < 0.25)
        burn(100);
}

FRAME void second(void)
{
    while (phase(0.01) >= 0.25)
        burn(100);
}

FRAME void descend(int levels)
{
    volatile char room[1024];
    room[0] = (char)levels;
    if (levels)
        descend(levels - 1);
    else
        while (phase(1) < 0.1)
            burn(100);
    room[1] = room[0];
}

FRAME void sleep_until_phase(double period, double end)
{
    usleep((useconds_t)(fmax(0, end - phase(period)) * period * 1e6));
}

FRAME void *work_in_bursts(void *unused)
{
    for (;; sleep_until_phase(0.4, 1))
        while (phase(0.4) < 0.1)
            burn(100);
    return unused;
}

FRAME void *read_zeros(void *unused)
{
    char *bytes = malloc(PIECE);
    for (int zeros = open("/dev/zero", O_RDONLY);;)
        short_reads += read(zeros, bytes, PIECE) != PIECE;
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    bool cycles = !strcmp(mode, "cycle"), dives = !strcmp(mode, "deep"),
         stalls = !strcmp(mode, "stall");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!strcmp(mode, "burst"))
        start_thread("burster", work_in_bursts);
    for (int i = 0; !strcmp(mode, "read") && i < READERS; i++)
        start_thread("reader", read_zeros);
    say_ready();
    while (!strcmp(mode, "read") && await_line()) {
        printf("%d\n", short_reads);
        fflush(stdout);
    }
    for (;; burn(100)) {
        if (cycles) {
            first();
            second();
        } else if (dives && phase(1) < 0.1) {
            descend(DEEP_LEVELS);
        } else if (stalls && phase(0.5) < 0.2) {
            sleep_until_phase(0.5, 0.2);
        }
    }
}
