#include "base/isolate.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"

static bool is_isolated;
static sem_t fork_gate;

__attribute__((constructor)) static void open_fork_gate(void)
{
    sem_init(&fork_gate, 0, 1);
}

void isolate_bar_forks(void)
{
    while (sem_wait(&fork_gate) != 0)
        continue; /* a signal handler ran */
}

void isolate_allow_forks(void)
{
    sem_post(&fork_gate);
}

static pid_t fork_when_allowed(void)
{
    isolate_bar_forks();
    pid_t child = fork();
    isolate_allow_forks();
    return child;
}

void isolate_checkpoint(FILE *out)
{
    fflush(out);
    if (is_isolated)
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = ISOLATE_STEP_SECONDS},
                  NULL);
}

static void leave_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    __fpurge(stdout); /* the parent's to write */
}

static _Noreturn void work_apart(void (*work)(void *, FILE *), void *context, int fd)
{
    is_isolated = true;
    leave_parent();
    FILE *out = fdopen(fd, "w");
    if (!out)
        _exit(EXIT_FAILURE);
    isolate_checkpoint(out);
    work(context, out);
    _exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool has_timed_out(int status)
{
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM;
}

struct isolated isolate_run(void (*work)(void *context, FILE *out), void *context)
{
    struct isolated result = {0};
    FILE *collected = memory_open_stream(&result.bytes, &result.size);
    /* A pipe, since a file would be subject to the user's limit on file size. */
    int ends[2] = {-1, -1}, status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork_when_allowed() : -1;
    if (child == 0)
        work_apart(work, context, ends[1]);
    fd_close(&ends[1]);
    if (child < 0) {
        work(context, collected);
    } else {
        char piece[1 << 16];
        for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], piece, sizeof piece))) > 0;)
            fwrite(piece, 1, (size_t)got, collected);
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    }
    fd_close(&ends[0]);
    memory_close_stream(collected);
    result.finished = status == 0;
    result.timed_out = has_timed_out(status);
    return result;
}

struct isolate_server isolate_start(void (*work)(void *context, FILE *out), void *context)
{
    int ends[2] = {-1, -1};
    pid_t child =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork_when_allowed() : -1;
    if (child == 0) {
        fd_close(&ends[0]);
        work_apart(work, context, ends[1]);
    }
    fd_close(&ends[1]);
    if (child < 0)
        fd_close(&ends[0]);
    return (struct isolate_server){child < 0 ? 0 : child, ends[0]};
}

bool isolate_stop(struct isolate_server *server)
{
    if (!server->pid)
        return false;
    int status = 0;
    /* Closing would not do: later children hold copies of our end. */
    kill(server->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(server->pid, &status, 0));
    fd_close(&server->fd);
    server->pid = 0;
    return has_timed_out(status);
}

static const size_t JOB_MAPPING_SIZE = sizeof(struct isolate_output) + ISOLATE_JOB_BYTES;

/* The standard numbers stay taken, so that no file that the work opens gets one. */
static void drop_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static _Noreturn void do_job(void (*work)(void *, FILE *), void *context,
                             struct isolate_output *output, pid_t parent)
{
    drop_descriptors();
    leave_parent();
    FILE *out = fmemopen(output->bytes, ISOLATE_JOB_BYTES, "w");
    if (!out || getppid() != parent)
        _exit(EXIT_FAILURE);
    work(context, out);
    output->size = (size_t)ftell(out);
    output->is_whole = fflush(out) == 0 && !ferror(out);
    _exit(EXIT_SUCCESS);
}

bool isolate_job_start(struct isolate_job *job, void (*work)(void *context, FILE *out),
                       void *context)
{
    /* Memory, since a pipe would hold the work up until we next looked. */
    struct isolate_output *output = mmap(NULL, JOB_MAPPING_SIZE, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (output == MAP_FAILED)
        return false;
    pid_t parent = getpid(), child = fork_when_allowed();
    if (child == 0)
        do_job(work, context, output, parent);
    if (child < 0) {
        munmap(output, JOB_MAPPING_SIZE);
        return false;
    }
    madvise(output, JOB_MAPPING_SIZE, MADV_DONTFORK); /* a later child would keep it alive */
    *job = (struct isolate_job){.pid = child, .output = output};
    return true;
}

bool isolate_job_has_ended(struct isolate_job *job)
{
    struct rusage usage = {0};
    if (job->pid && wait4(job->pid, NULL, WNOHANG, &usage) != 0) {
        job->pid = 0;
        job->cpu_time = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                        (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
    }
    return !job->pid;
}

void isolate_job_clear(struct isolate_job *job)
{
    enum { MOST_PAUSES = 100 };
    for (int i = 0; i < MOST_PAUSES && !isolate_job_has_ended(job); i++) {
        kill(job->pid, SIGKILL);
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    if (job->output)
        munmap(job->output, JOB_MAPPING_SIZE);
    *job = (struct isolate_job){0};
}
