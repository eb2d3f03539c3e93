#include "tests/bench/bare_loop.h"

#include <elf.h>
#include <err.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/duration.h"

enum { RATE = 99 };

static void take_sample(pid_t tid)
{
    static char stack[8192];
    struct user_regs_struct registers = {0};
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
        waitpid(tid, NULL, __WALL) != tid ||
        ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}))
        err(EXIT_FAILURE, "cannot stop the target");
    if (process_vm_readv(tid, &(struct iovec){stack, sizeof stack}, 1,
                         &(struct iovec){(void *)registers.rsp, sizeof stack}, 1, 0) <= 0)
        err(EXIT_FAILURE, "cannot read the target's stack");
    ptrace(PTRACE_DETACH, tid, 0, 0);
}

double bare_loop_run(pid_t tid, int samples)
{
    int64_t start = clock_now(), cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 1; i <= samples; i++) {
        struct timespec due = duration_to_timespec(start + i * SECOND / RATE);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        take_sample(tid);
    }
    return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu) / MICROSECOND / samples;
}
