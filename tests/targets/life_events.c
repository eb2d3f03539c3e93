/* Lives that are hard to sample. The first argument names one; a line of input sets it going. */
#include <signal.h>
#include <sys/wait.h>

#include "target.h"

enum { EXIT_STATUS = 42, SMALL_STACK = 64 << 10 };

static const char *next_program; /* the third argument */
static long number;              /* the second argument */

FRAME void *spin(void *unused)
{
    for (;;)
        burn(1000000);
    return unused;
}

FRAME void *doze(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_many(long count, void *(*body)(void *))
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &small, body, NULL) != 0)
            abort();
}

static void await_go(void)
{
    say_ready();
    if (!await_line())
        exit(0);
}

/* One busy thread and `number` sleepers. It answers each line, to show that it is alive. */
static void steady(void)
{
    start_many(number, doze);
    start_many(1, spin);
    say_ready();
    while (await_line())
        say("alive");
}

static void crowd(void)
{
    start_many(number, spin);
    start_many(200, doze);
    await_go();
}

FRAME void *after_exec(void *unused)
{
    say("arrived");
    spin(NULL);
    return unused;
}

static void *exit_with_input(void *unused)
{
    await_end();
    exit(0);
    return unused;
}

static void *execute_next(void *unused)
{
    char left[24];
    snprintf(left, sizeof left, "%ld", number - 1);
    burn_until(seconds_now() + 0.001);
    execl(next_program, next_program, "exec-again", left, next_program, NULL);
    abort();
    return unused;
}

/* Executes the third argument `number` times: mostly from a thread, beside a busy leader. */
static void exec_again(void)
{
    allow_tracing();
    if (number == 0) {
        start_many(1, exit_with_input);
        after_exec(NULL);
    }
    start_many(2, spin);
    if (number % 4 == 0)
        execute_next(NULL);
    start_many(1, execute_next);
    spin(NULL);
}

static void exec_first(void)
{
    await_go();
    exec_again();
}

static void leaderless(void)
{
    start_many(1, spin);
    start_many(1, doze);
    start_many(1, exit_with_input);
    say_ready();
    pthread_exit(NULL);
}

FRAME void *flicker(void *unused)
{
    burn_until(seconds_now() + 0.0002);
    return unused;
}

/* A flicker races with the opening of its perf event, and in some runs always wins. */
FRAME void *flicker_longer(void *unused)
{
    burn_until(seconds_now() + 0.001);
    return unused;
}

FRAME void *breed_threads(void *unused)
{
    for (unsigned count = 0;; count++)
        pthread_join(start_thread("flicker", count % 4 ? flicker : flicker_longer), NULL);
    return unused;
}

FRAME void *breed_processes(void *unused)
{
    for (int status;;) {
        pid_t child = fork();
        if (child == 0) {
            allow_tracing();
            for (int i = 0; i < 10; i++)
                flicker(NULL);
            _exit(EXIT_STATUS);
        }
        if (waitpid(child, &status, WUNTRACED) != child || status != W_EXITCODE(EXIT_STATUS, 0))
            abort();
    }
    return unused;
}

static void churn(void)
{
    start_many(1, breed_threads);
    await_go();
}

static void forks(void)
{
    start_many(1, breed_processes);
    await_go();
}

/* The parent of a vfork() is in D state, and cannot be stopped until the child ends. */
FRAME void stick(long microseconds)
{
    struct timespec stay = {microseconds / 1000000, microseconds % 1000000 * 1000};
    pid_t child = vfork(); // NOLINT(*vfork)
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // NOLINT(*Vfork)
        nanosleep(&stay, NULL);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

/* Many short stays, so that it is likely to be asked to stop on its way into one. */
static void *stick_often(void *unused)
{
    for (;;)
        stick(200);
    return unused;
}

FRAME void *stick_for_good(void *unused)
{
    stick(1000000000);
    return unused;
}

static void stuck(void)
{
    start_many(1, stick_for_good);
    start_many(2, stick_often);
    steady();
}

/* Exits by itself after `number` milliseconds, with every thread busy. */
static void mortal(void)
{
    start_many(2, spin);
    burn_until(seconds_now() + (double)number / 1000);
    exit(EXIT_STATUS);
}

static void doomed(void)
{
    await_go();
    mortal();
}

FRAME void burst(double start)
{
    burn_until(start + 0.001);
}

static _Atomic double time_in_bursts;

FRAME void *burst_now_and_then(void *unused)
{
    for (;;) {
        usleep(9000);
        double start = seconds_now();
        burst(start);
        time_in_bursts = time_in_bursts + (seconds_now() - start);
    }
    return unused;
}

/* Among `number` sleepers. Prints the bursts' share of the time between a line and the end. */
static void bursts(void)
{
    start_many(number, doze);
    start_many(1, burst_now_and_then);
    await_go();
    double start = seconds_now(), before = time_in_bursts;
    await_end();
    printf("%f\n", (time_in_bursts - before) / (seconds_now() - start));
}

static void secretive(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    await_go();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*live)(void);
    } lives[] = {
        {"steady", steady},         {"crowd", crowd},           {"exec", exec_first},
        {"exec-again", exec_again}, {"leaderless", leaderless}, {"churn", churn},
        {"forks", forks},           {"stuck", stuck},           {"mortal", mortal},
        {"doomed", doomed},         {"bursts", bursts},         {"secretive", secretive},
    };
    next_program = argc > 3 ? argv[3] : argv[0];
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof lives / sizeof *lives; i++) {
        if (strcmp(argv[1], lives[i].name) == 0) {
            lives[i].live();
            return 0;
        }
    }
    return 2;
}
