#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"

/* Enough for the kernel to free a large worker's memory. After one has failed to die we hurry for a
 * while, since many may hold files of the same hung mount. */
enum { DYING_MS = 200, DYING_MS_IN_HURRY = 5 };
#define HURRY_TIME (5 * SECOND)

enum { MOST_ABANDONED = 1024 };

static bool is_worker;
static sem_t fork_gate;
static _Thread_local bool is_exempt;
static _Atomic pid_t abandoned[MOST_ABANDONED]; /* 0 where unused */

__attribute__((constructor)) static void open_fork_gate(void)
{
    sem_init(&fork_gate, 0, 1);
}

void worker_bar_forks(void)
{
    while (sem_wait(&fork_gate) != 0)
        continue; /* a signal handler ran */
}

void worker_allow_forks(void)
{
    sem_post(&fork_gate);
}

void worker_exempt_this_thread(void)
{
    is_exempt = true;
}

void worker_checkpoint(FILE *out)
{
    fflush(out);
    if (is_worker)
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = WORKER_STEP_SECONDS},
                  NULL);
}

void worker_close_descriptors(FILE *out, const int *kept, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1; first;) {
        /* -1 among `kept` becomes the highest number, and so ends the loop. */
        unsigned next = (unsigned)fileno(out) >= first ? (unsigned)fileno(out) : UINT_MAX;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)kept[i] >= first)
                next = MIN(next, (unsigned)kept[i]);
        if (next == UINT_MAX)
            closefrom((int)first);
        else if (next > first && close_range(first, next - 1, 0) != 0)
            while (first < next) /* a container may forbid that call */
                close((int)first++);
        first = next + 1;
    }
    /* The standard numbers stay taken, so that no file that the work opens gets one. */
    SCOPED(fd_close) int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static _Noreturn void become_worker(worker_function *work, void *context, int fd, pid_t parent)
{
    is_worker = true;
    is_exempt = false;
    open_fork_gate();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    __fpurge(stdout); /* the parent's to write */
    FILE *out = fdopen(fd, "w");
    if (!out || getppid() != parent)
        _exit(EXIT_FAILURE);
    worker_checkpoint(out);
    work(context, out);
    _exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void reap_abandoned(void)
{
    for (size_t i = 0; i < MOST_ABANDONED; i++) {
        pid_t pid = abandoned[i];
        if (pid && waitpid(pid, NULL, WNOHANG) != 0)
            atomic_compare_exchange_strong(&abandoned[i], &pid, 0);
    }
}

bool worker_start(struct worker *worker, worker_function *work, void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    /* We may have been started with SIGCHLD ignored, and would then get no exit status. */
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    reap_abandoned();
    if (!is_exempt)
        worker_bar_forks();
    pid_t parent = getpid(), child = fork();
    int cause = errno;
    if (!is_exempt)
        worker_allow_forks();
    if (child == 0) {
        close(ends[0]);
        become_worker(work, context, ends[1], parent);
    }
    close(ends[1]);
    if (child < 0)
        close(ends[0]);
    else
        *worker = (struct worker){.pid = child, .fd = ends[0]};
    errno = cause;
    return child > 0;
}

bool worker_read(struct worker *worker, int64_t limit)
{
    char piece[1 << 16];
    struct pollfd input = {worker->fd, POLLIN, 0};
    for (int64_t left = limit, end = clock_now() + limit; left >= 0; left = end - clock_now()) {
        struct timespec timeout = duration_to_timespec(left);
        if (ppoll(&input, 1, &timeout, NULL) <= 0)
            continue;
        ssize_t got = read(worker->fd, piece, sizeof piece);
        if (got <= 0)
            return true;
        memcpy(arraddnptr(worker->output, (size_t)got), piece, (size_t)got);
    }
    return false;
}

/* The tracing thread reaps its own children along with its tracees, and the id may then be reused.
 */
static void kill_if_unreaped(pid_t pid)
{
    siginfo_t report;
    if (waitid(P_PID, (id_t)pid, &report, WEXITED | WNOHANG | WNOWAIT) == 0)
        kill(pid, SIGKILL);
}

void worker_abandon(struct worker *worker)
{
    if (!worker->pid)
        return;
    kill_if_unreaped(worker->pid);
    for (size_t i = 0; i < MOST_ABANDONED; i++)
        if (atomic_compare_exchange_strong(&abandoned[i], &(pid_t){0}, worker->pid))
            break;
    fd_close(&worker->fd);
    worker->pid = 0;
}

void worker_stop(struct worker *worker)
{
    if (!worker->pid)
        return;
    /* This leaves the status of one that has begun to exit as it is. */
    kill_if_unreaped(worker->pid);
    struct pollfd hangup = {worker->fd, 0, 0};
    static _Atomic int64_t hurry_until;
    int limit = clock_now() < hurry_until ? DYING_MS_IN_HURRY : DYING_MS;
    if (TEMP_FAILURE_RETRY(poll(&hangup, 1, limit)) <= 0) {
        if (limit == DYING_MS)
            hurry_until = clock_now() + HURRY_TIME;
        worker_abandon(worker);
        return;
    }
    int status = SIGKILL;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(worker->pid, &status, 0, &usage));
    fd_close(&worker->fd);
    worker->pid = 0;
    worker->finished = status == 0;
    worker->timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM;
    worker->cpu_time = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

void worker_clear(struct worker *worker)
{
    worker_stop(worker);
    arrfree(worker->output);
    *worker = (struct worker){0};
}

int64_t worker_cpu_time(const struct worker *worker)
{
    clockid_t clock;
    return clock_getcpuclockid(worker->pid, &clock) == 0 ? clock_read(clock) : 0;
}

bool worker_is_runnable(const struct worker *worker)
{
    char path[32], text[64] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", worker->pid);
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    return name_end && name_end[2] == 'R';
}
