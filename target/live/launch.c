#include "target/live/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scope.h"

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

static _Noreturn void execute_when_told(int control_fd, char **words)
{
    char go;
    if (read(control_fd, &go, 1) == 1) {
        execvp(words[0], words);
        send(control_fd, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

bool launch_prepare(struct launch *launch, char **words, struct error *error)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        return error_set(error, "cannot start %s: %s", words[0], strerror(errno));
    close(ends[pid != 0]);
    if (pid == 0)
        execute_when_told(ends[1], words);
    *launch = (struct launch){pid, ends[0], words};
    return true;
}

bool launch_start(struct launch *launch, int *status, struct error *error)
{
    int cause;
    send(launch->control_fd, "", 1, MSG_NOSIGNAL);
    if (read(launch->control_fd, &cause, sizeof cause) != sizeof cause) {
        fd_close(&launch->control_fd);
        return true;
    }
    *status = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
    return error_set(error, "cannot run %s: %s; check its name, its permissions and PATH",
                     launch->words[0], strerror(cause));
}

void launch_cancel(struct launch *launch)
{
    if (!launch->pid || launch->control_fd < 0)
        return;
    fd_close(&launch->control_fd);
    waitpid(launch->pid, NULL, 0);
}

bool launch_peek_status(const struct launch *launch, int *wait_status)
{
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)launch->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return false;
    *wait_status = end.si_code == CLD_EXITED
                       ? W_EXITCODE(end.si_status, 0)
                       : end.si_status | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
    return true;
}

int launch_exit_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : STATUS_SIGNALLED + WTERMSIG(wait_status);
}
