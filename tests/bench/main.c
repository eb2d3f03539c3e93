/* run [TEXT]: runs the benchmarks whose name holds TEXT. */
#include <err.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/bench/bench.h"
#include "tests/bench/usage.h"

static const struct {
    const char *name, *title;
    void (*run)(void);
} benchmarks[] = {
    {"pause", "Pause that a spinning thread 30 frames deep sees", bench_pause},
    {"python", "Pause that a spinning Python thread 30 calls deep sees", bench_python},
    {"compiled", "Pause that a spinning thread 30 calls deep sees, in Java and Node",
     bench_compiled},
    {"sample", "CPU for a sample of a steadily busy thread at 99 Hz", bench_sample},
    {"busy", "CPU for many running threads, with --stop never", bench_busy},
    {"tick", "Sampling one busy thread among sleepers at 99 Hz", bench_tick},
    {"bursts", "Time counted for rare 1 ms bursts among 1,000 threads", bench_bursts},
    {"hour", "An hour's worth of samples of a server with 8 threads", bench_hour},
    {"redis", "Throughput that a loaded redis-server loses at 99 Hz", bench_redis},
    {"daemon", "The daemon on a server with 100 threads, two of them busy", bench_daemon},
    {"day", "A day of a 100-thread server's windows, drawn as one flame graph", bench_day},
    {"dump", "A dump of 1,000 sleeping threads and a busy one", bench_dump},
    {"machine", "A machine with 1,000 processes, five of them busy", bench_machine},
    {"picture", "From PID to SVG, for 5 s of a busy thread at 99 Hz", bench_picture},
    {"debug_data", "Programs with much debug data", bench_debug_data},
    {"svg", "A flame graph of a large folded file", bench_svg},
};

pid_t bench_start(const char *command, FILE **output)
{
    SCOPED(pointer_free) char *line = memory_format("exec %s", command);
    int ends[2];
    if (output && pipe2(ends, O_CLOEXEC) != 0)
        err(EXIT_FAILURE, "pipe");
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid == 0) {
        if (output)
            dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    if (output) {
        close(ends[1]);
        *output = fdopen(ends[0], "r");
    }
    usage_note_started(pid);
    return pid;
}

void bench_wait(pid_t pid)
{
    usage_reap(pid);
}

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

double bench_row(const char *who, double *values, const char *unit, double ours)
{
    size_t count = arrlenu(values);
    if (count == 0)
        errx(EXIT_FAILURE, "nothing was measured for %s", who);
    array_sort(values, compare_values);
    double median = values[count / 2];
    printf("  %-24s %9.1f %s  (quartiles %.1f to %.1f, n = %zu)", who, median, unit,
           values[count / 4], values[count * 3 / 4], count);
    if (ours > 0)
        printf("  %.2f times stacktap's", median / ours);
    putchar('\n');
    return median;
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    usage_adopt_orphans();
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++) {
        if (argc > 1 && !strstr(benchmarks[i].name, argv[1]))
            continue;
        if (getpid() != 1) /* else it has started itself again, in a namespace */
            puts(benchmarks[i].title);
        benchmarks[i].run();
    }
}
