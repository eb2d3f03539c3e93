/* The throughput that a loaded redis-server loses. A machine's speed drifts by far more than that,
 * so one stacktap is suspended and continued, and short windows with and without it take turns. */
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "base/scope.h"
#include "profile/statistics.h"
#include "target/live/proc.h"
#include "tests/bench/sampled.h"

enum { DEFAULT_SECONDS = 80, RATE = 99, CONNECTION_TRIES = 500 };
#define WINDOW (50 * MILLISECOND)
#define SETTLING_TIME (10 * MILLISECOND)

/* The second unsampled window is the control: it shows the method's noise. */
enum turn { SAMPLED, UNSAMPLED, UNSAMPLED_AGAIN, TURNS };

static int connect_when_ready(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int tries = 0; connect(fd, (const struct sockaddr *)address, sizeof *address); tries++) {
        if (tries == CONNECTION_TRIES)
            err(EXIT_FAILURE, "redis-server did not start");
        sampled_sleep(SETTLING_TIME);
    }
    return fd;
}

static double commands_served(int redis)
{
    char reply[8192];
    dprintf(redis, "INFO stats\r\n");
    ssize_t length = read(redis, reply, sizeof reply - 1);
    reply[length > 0 ? length : 0] = '\0';
    const char *count = proc_field(reply, "total_commands_processed");
    if (!*count)
        errx(EXIT_FAILURE, "redis-server gave no count of its commands");
    return strtod(count, NULL);
}

static double throughput(int redis)
{
    sampled_sleep(SETTLING_TIME);
    double before = commands_served(redis);
    int64_t start = clock_now();
    sampled_sleep(WINDOW);
    double served = commands_served(redis) - before;
    return served * SECOND / (double)(clock_now() - start);
}

static void suspend(pid_t stacktap)
{
    int status = 0;
    kill(stacktap, SIGTSTP);
    if (waitpid(stacktap, &status, WUNTRACED) != stacktap || !WIFSTOPPED(status))
        errx(EXIT_FAILURE, "stacktap did not suspend itself");
}

static void print_loss(const char *what, const double *with, const double *without)
{
    struct estimate ratio = estimate_ratio(with, without, arrlenu(with));
    printf("  %-24s %9.2f %% ± %.2f  (95%% interval, %zu rounds)\n", what, 100 * (1 - ratio.value),
           100 * estimate_error(ratio), arrlenu(with));
}

static void take_turns(int redis, pid_t server)
{
    SCOPED(record_run_clear) struct record_run run = record_run_start(server, "");
    sampled_sleep(SECOND);
    suspend(run.pid);
    double *rates[TURNS] = {0};
    uint64_t random = 1;
    for (int64_t end = clock_now() + sampled_length(DEFAULT_SECONDS); clock_now() < end;) {
        /* In any order, so that no turn always follows the sampled one. */
        uint64_t first = random_next(&random) % TURNS, step = 1 + random_next(&random) % 2;
        for (uint64_t i = 0; i < TURNS; i++) {
            enum turn turn = (first + i * step) % TURNS;
            if (turn == SAMPLED)
                kill(run.pid, SIGCONT);
            arrput(rates[turn], throughput(redis));
            if (turn == SAMPLED)
                suspend(run.pid);
        }
    }
    kill(run.pid, SIGINT);
    kill(run.pid, SIGCONT);
    record_run_finish(&run);
    if (run.ticks < 0.9 * (double)arrlenu(rates[SAMPLED]) * RATE * WINDOW / SECOND ||
        !record_run_count(&run, ";aeMain;"))
        errx(EXIT_FAILURE, "stacktap did not sample the server at %d Hz", RATE);

    print_loss("lost to stacktap", rates[SAMPLED], rates[UNSAMPLED]);
    print_loss("lost to nothing (noise)", rates[UNSAMPLED_AGAIN], rates[UNSAMPLED]);
    if (bench_row("unsampled", rates[UNSAMPLED], "commands/s", 0) < 1000)
        errx(EXIT_FAILURE, "the server was not under load");
    for (int turn = 0; turn < TURNS; turn++)
        arrfree(rates[turn]);
}

static void end(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

void bench_redis(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char folder[] = "/tmp/stacktap-bench-XXXXXX";
    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "cannot prepare");
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    /* redis-tools has the server under another name, and the program goes by the one it is given.
     */
    SCOPED(pointer_free)
    char *serve =
        memory_format("setpriv --pdeathsig KILL bash -c 'exec -a redis-server redis-check-rdb "
                      "--port 0 --unixsocket %s --save \"\"' >/dev/null",
                      address.sun_path);
    pid_t server = bench_start(serve, NULL);
    SCOPED(fd_close) int redis = connect_when_ready(&address);

    /* Pipelined, so that the server is the bottleneck and not its client. */
    SCOPED(pointer_free)
    char *load = memory_format("redis-benchmark -s %s -t set -r 100000 -P 16 -n 2000000000 -q "
                               ">/dev/null 2>&1",
                               address.sun_path);
    pid_t client = bench_start(load, NULL);
    take_turns(redis, server);
    end(client);
    end(server);
    unlink(address.sun_path);
    rmdir(folder);
}
