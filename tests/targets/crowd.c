/* crowd IDLE BUSY: that many idle and busy processes, as on a server. Each is started afresh, so
 * that no two share a layout. The idle ones wait in the usual ways, and one in twenty wakes every
 * second. All end with the first one, which ends with its input. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

#include "target.h"

enum { POOL_THREADS = 3 };

FRAME void crunch(void)
{
    for (;;)
        burn(1000000);
}

FRAME void *await_job(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t job = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (!pthread_cond_wait(&job, &lock))
        continue;
    return unused;
}

FRAME void idle_as(const char *role)
{
    int ends[2];
    char byte;
    if (!strcmp(role, "pool")) {
        for (int i = 0; i < POOL_THREADS; i++)
            start_thread("pool-worker", await_job);
        await_job(NULL);
    } else if (!strcmp(role, "events")) {
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    } else if (!strcmp(role, "poller") && pipe(ends) == 0) {
        poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    } else if (!strcmp(role, "reader")) {
        while (read(STDIN_FILENO, &byte, 1) > 0)
            continue;
    }
    for (;;)
        sleep(strcmp(role, "timer") ? 100000 : 1);
}

static void start(const char *program, const char *role, int input, int started)
{
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input, STDIN_FILENO);
    dup2(started, STDOUT_FILENO);
    execl("/proc/self/exe", program, role, NULL);
    _exit(1);
}

int main(int argc, char **argv)
{
    static const char *const roles[] = {"sleeper", "events", "reader", "poller", "pool"};
    if (argc == 2) {
        prctl(PR_SET_NAME, argv[1]);
        allow_tracing();
        close(STDOUT_FILENO);
        if (!strcmp(argv[1], "busy"))
            crunch();
        idle_as(argv[1]);
    }
    int silent[2], started[2];
    if (argc != 3 || pipe2(silent, O_CLOEXEC) != 0 || pipe2(started, O_CLOEXEC) != 0)
        return 1;
    for (int i = 0; i < strtol(argv[1], NULL, 10); i++)
        start(argv[0], i % 20 == 15 ? "timer" : roles[i % 5], silent[0], started[1]);
    for (int i = 0; i < strtol(argv[2], NULL, 10); i++)
        start(argv[0], "busy", silent[0], started[1]);
    close(started[1]);
    if (read(started[0], &(char){0}, 1) != 0)
        return 1;
    say_ready();
    await_end();
}
