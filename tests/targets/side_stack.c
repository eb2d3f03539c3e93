/* A thread that lives in the kernel: for half of its time in a signal handler on a second stack. */
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

static const double PERIOD = 0.0002;

FRAME void call_while(int half)
{
    while ((long)(seconds_now() / PERIOD) % 2 == half)
        syscall(SYS_getppid);
}

FRAME void handler(int number)
{
    (void)number;
    call_while(1);
}

FRAME void *worker(void *unused)
{
    static char memory[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    while (raise(SIGUSR1) == 0)
        call_while(0);
    return unused;
}

int main(void)
{
    start_thread("worker", worker);
    say_ready();
    await_end();
}
