/* with_pid PID COMMAND...: starts the command under a chosen PID, and leaves it running. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct clone_args request = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &request, sizeof request);
    if (child == 0)
        execvp(argv[2], argv + 2);
    return child != pid;
}
