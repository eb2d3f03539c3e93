/* server [THREADS [BUSY [churn|fork|service]]]: 100 threads, of which two answer requests without a
 * pause, through varied stacks and much of libc. The rest wait as a server's do. With `churn`,
 * short threads come and go too, and with `fork`, short processes. A `service` has no input, and
 * waits for SIGTERM.
 *
 * For each line of input it prints how many requests it has answered, once that has grown. */
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "target.h"

enum { ROWS = 200, DEEPEST = 8 };

static _Atomic long answered;

static int compare_rows(const void *left, const void *right)
{
    return strcmp(left, right);
}

FRAME void query(unsigned *seed)
{
    char rows[ROWS][24];
    for (int i = 0; i < ROWS; i++)
        snprintf(rows[i], sizeof rows[i], "%d:%x", rand_r(seed), (unsigned)i);
    qsort(rows, ROWS, sizeof *rows, compare_rows);
}

FRAME void render(unsigned *seed)
{
    char text[64];
    for (int i = 0; i < ROWS; i++) {
        snprintf(text, sizeof text, "%.6g", rand_r(seed) / 7.0);
        *seed += (unsigned)strtod(text, NULL);
    }
}

FRAME void validate(unsigned *seed)
{
    regex_t pattern;
    char path[32];
    snprintf(path, sizeof path, "/users/%d/posts", rand_r(seed));
    if (regcomp(&pattern, "^/(users|teams)/[0-9]+/[a-z]*$", REG_EXTENDED) != 0 ||
        regexec(&pattern, path, 0, NULL, 0) != 0)
        abort();
    regfree(&pattern);
}

FRAME void compress(unsigned *seed)
{
    burn(20000 + rand_r(seed) % 100000);
}

FRAME void dispatch(unsigned *seed, int depth);

FRAME void authorize(unsigned *seed, int depth)
{
    dispatch(seed, depth);
}

FRAME void transact(unsigned *seed, int depth)
{
    dispatch(seed, depth);
}

FRAME void dispatch(unsigned *seed, int depth)
{
    static void (*const handlers[])(unsigned *) = {query, render, validate, compress};
    if (depth == 0)
        handlers[rand_r(seed) % 4](seed);
    else
        (rand_r(seed) % 4 ? authorize : transact)(seed, depth - 1);
}

FRAME void *answer_requests(void *unused)
{
    for (unsigned seed = (unsigned)gettid();; answered++)
        dispatch(&seed, rand_r(&seed) % DEEPEST);
    return unused;
}

FRAME void *await_job(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (;;)
        pthread_cond_wait(&has_job, &lock);
    return unused;
}

FRAME void *await_client(void *unused)
{
    for (int events = epoll_create1(0);;)
        epoll_wait(events, &(struct epoll_event){0}, 1, -1);
    return unused;
}

FRAME void *keep_house(void *unused)
{
    for (;;)
        poll(NULL, 0, 1000);
    return unused;
}

FRAME void *visit(void *unused)
{
    burn(1000000);
    usleep(30000);
    answered++;
    return unused;
}

FRAME void *churn_threads(void *unused)
{
    for (unsigned long number = 0;; number++) {
        char name[16];
        snprintf(name, sizeof name, "job-%lu", number % 100000000);
        pthread_join(start_thread(name, visit), NULL);
    }
    return unused;
}

static _Noreturn void fork_children(void)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
        pid_t child = fork();
        if (child == 0) {
            allow_tracing();
            visit(NULL);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
    exit(0);
}

int main(int argc, char **argv)
{
    long threads = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    long busy = argc > 2 ? strtol(argv[2], NULL, 10) : 2;
    const char *habit = argc > 3 ? argv[3] : "";
    sigset_t ending;
    sigemptyset(&ending);
    if (strcmp(habit, "service") == 0)
        sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    for (long i = 1; i < threads; i++) {
        if (i <= busy)
            start_thread("busy", answer_requests);
        else if (i % 25 == 0)
            start_thread("timer", keep_house);
        else if (i % 10 == 0)
            start_thread("network", await_client);
        else
            start_thread("pool", await_job);
    }
    if (strcmp(habit, "churn") == 0)
        start_thread("churn", churn_threads);
    say_ready();
    if (strcmp(habit, "service") == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        return sigwait(&ending, &(int){0});
    }
    if (strcmp(habit, "fork") == 0)
        fork_children();
    while (await_line()) {
        for (long before = answered; answered == before;)
            usleep(1000);
        printf("%ld\n", (long)answered);
        fflush(stdout);
    }
    return 0;
}
