/* Every 10 ms, a thread named "worker" runs first() for 1 ms and second() for 3, then rests.
 * For each line of input, prints the seconds that it has spent in the three so far. */
#include "target.h"

static const double PERIOD = 0.010;
static _Atomic double spent[3];

FRAME void first(double end)
{
    burn_until(end);
}

FRAME void second(double end)
{
    burn_until(end);
}

FRAME void rest(double end)
{
    time_t whole = (time_t)end;
    struct timespec until = {whole, (long)((end - (double)whole) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

FRAME void *worker(void *unused)
{
    void (*const phases[])(double) = {first, second, rest};
    const double ends[] = {0.1 * PERIOD, 0.4 * PERIOD, PERIOD};
    double origin = seconds_now(), before = origin;
    for (long cycle = 0; cycle < INT32_MAX; cycle++) {
        for (int i = 0; i < 3; i++) {
            phases[i](origin + (double)cycle * PERIOD + ends[i]);
            double now = seconds_now();
            spent[i] = spent[i] + (now - before);
            before = now;
        }
    }
    return unused;
}

int main(void)
{
    start_thread("worker", worker);
    say_ready();
    while (await_line()) {
        printf("%f %f %f\n", spent[0], spent[1], spent[2]);
        fflush(stdout);
    }
}
