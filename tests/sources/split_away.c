/* Spins in an inlined call, or with an argument waits there. Only unwind tables tell the size of
 * that frame, which is entered through a pointer and never left. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifndef STEP
#define STEP 1
#endif

volatile long value;

static inline __attribute__((always_inline)) void inlined(int waits)
{
    for (;;) {
        if (waits)
            pause();
        value += STEP;
    }
}

__attribute__((noinline)) void inner(int waits, long mark)
{
    volatile long kept = mark;
    inlined(waits + (int)(kept - mark));
}

static void (*volatile next)(int, long) = inner;

__attribute__((noinline)) void outer(int waits, long depth)
{
    volatile long kept = depth;
    next(waits, 4242);
    value = kept;
}

int main(int argc, char **argv)
{
    (void)argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    outer(argc > 1, 77);
    return (int)value;
}
