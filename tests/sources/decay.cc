// Spends its time in libm: most of it under std::exp, the rest under std::log.
#include <cmath>
#include <cstdio>
#include <poll.h>
#include <sys/prctl.h>

static volatile double rate = 0.001, result;

__attribute__((noinline)) static double decay(int steps)
{
    double sum = 0;
    for (int step = 0; step < steps; step++)
        sum += std::exp(-rate * step); // the call
    return sum;
}

__attribute__((noinline)) static double entropy(int steps)
{
    double sum = 0;
    for (int step = 1; step < steps; step++)
        sum -= std::log(rate * step);
    return sum;
}

int main()
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    std::puts("ready");
    std::fflush(stdout);
    for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, 0) <= 0;)
        result = decay(40000) + entropy(4000);
}
