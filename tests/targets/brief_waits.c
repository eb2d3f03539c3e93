/* A thread that is nearly always running inside a call which a stop makes fail. At the end, prints
 * how many did. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

#include "target.h"

static atomic_long failures;

FRAME void *wait_briefly(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;)
        failures += sigtimedwait(&none, NULL, &(struct timespec){0, 1}) < 0 && errno == EINTR;
    return unused;
}

int main(void)
{
    start_thread("waiter", wait_briefly);
    say_ready();
    await_end();
    printf("%ld\n", (long)failures);
}
