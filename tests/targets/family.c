/* Has one child from the start. After a line of input it has a second for a while, then ends. */
#include <signal.h>
#include <sys/wait.h>

#include "target.h"

FRAME void elder(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    say_ready();
    pause();
}

FRAME void younger(void)
{
    allow_tracing();
    burn_until(seconds_now() + 0.8);
}

static pid_t start_child(void (*body)(void))
{
    pid_t child = fork();
    if (child < 0)
        abort();
    if (child == 0) {
        body();
        _exit(0);
    }
    return child;
}

int main(void)
{
    allow_tracing();
    pid_t first = start_child(elder);
    await_line();
    waitpid(start_child(younger), NULL, 0);
    kill(first, SIGKILL);
    waitpid(first, NULL, 0);
}
