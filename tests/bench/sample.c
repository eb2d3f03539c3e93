/* What samples of running threads cost once stacktap has settled, on tests/targets/server.c.
 *
 * The CPU time is that of stacktap and its child processes. What the kernel does on the target's
 * own CPU, such as copying a stack into a ring, is left out; redis.c measures that. */
#include <dirent.h>
#include <err.h>
#include <math.h>
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/proc.h"
#include "tests/bench/bare_loop.h"
#include "tests/bench/sampled.h"

enum { RATE = 99, ROUNDS = 3, BARE_SAMPLES = 150, WINDOW_SECONDS = 2, CORES = 64 };

/* All are for one second. */
struct steady_state {
    double cpu; /* in µs */
    double ticks, stacks, streamed;
};

static void finish(struct record_run *run)
{
    kill(run->pid, SIGINT);
    record_run_finish(run);
}

/* stacktap gives its counts only at its end, so those of a run that ends after the start-up are
 * subtracted. */
static struct steady_state measure(pid_t target, int threads, const char *options)
{
    int64_t start_up = 800 * MILLISECOND + threads * 15 * MILLISECOND;
    SCOPED(record_run_clear) struct record_run brief = record_run_start(target, options);
    sampled_sleep(start_up);
    finish(&brief);

    SCOPED(record_run_clear) struct record_run run = record_run_start(target, options);
    sampled_sleep(start_up);
    double cpu = usage_cpu(run.pid);
    int64_t opened = clock_now();
    sampled_sleep(sampled_length(WINDOW_SECONDS));
    cpu = (usage_cpu(run.pid) - cpu) * 1e6 * SECOND / (double)(clock_now() - opened);
    finish(&run);

    double seconds = run.seconds - brief.seconds;
    if (run.stacks <= brief.stacks ||
        record_run_count(&run, ";answer_requests;dispatch") <
            0.8 * record_run_count(&run, ";") * threads / (threads + 1))
        errx(EXIT_FAILURE, "stacktap's profile lacks the busy threads' stacks (%s)", options);
    return (struct steady_state){cpu, (run.ticks - brief.ticks) / seconds,
                                 (run.stacks - brief.stacks) / seconds,
                                 (run.streamed - brief.streamed) / seconds};
}

/* Its main thread sleeps. */
static struct sampled start_server(int busy_threads)
{
    SCOPED(pointer_free)
    char *command = memory_format("server %d %d", busy_threads + 1, busy_threads);
    return sampled_start(command);
}

static pid_t second_thread_of(pid_t pid)
{
    DIR *tasks = opendir(proc_path("/proc/%d/task", pid).text);
    if (!tasks)
        err(EXIT_FAILURE, "cannot list the target's threads");
    pid_t tid = 0;
    for (struct dirent *entry; (!tid || tid == pid) && (entry = readdir(tasks));)
        tid = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(tasks);
    return tid;
}

void bench_sample(void)
{
    static const struct {
        const char *name, *options;
    } ways[] = {{"--stop never", "--stop never"}, {"at the defaults", ""}};
    struct {
        double *cost, *rate, *streamed;
    } results[COUNT_OF(ways)] = {0};
    SCOPED(array_free) double *bare = NULL;
    SCOPED(sampled_end) struct sampled target = start_server(1);
    for (int round = 0; round < ROUNDS; round++) {
        arrput(bare, bare_loop_run(second_thread_of(target.pid), BARE_SAMPLES));
        for (size_t i = 0; i < COUNT_OF(ways); i++) {
            struct steady_state state = measure(target.pid, 1, ways[i].options);
            arrput(results[i].cost, state.cpu / state.stacks);
            arrput(results[i].rate, state.stacks);
            arrput(results[i].streamed, state.streamed);
        }
    }
    double baseline = bench_row("bare seize-copy-detach", bare, "µs", 0);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        printf(" %s\n", ways[i].name);
        bench_row("stacks read", results[i].rate, "Hz", 0);
        bench_row("of those, streamed", results[i].streamed, "Hz", 0);
        double cost = bench_row("CPU for one", results[i].cost, "µs", 0);
        printf("  that is %.2f times the bare loop's\n", cost / baseline);
        arrfree(results[i].cost);
        arrfree(results[i].rate);
        arrfree(results[i].streamed);
    }
}

static struct steady_state measure_streams(int threads, int rate)
{
    SCOPED(sampled_end) struct sampled target = start_server(threads);
    SCOPED(pointer_free) char *options = memory_format("--stop never -r %d", rate);
    struct steady_state state = measure(target.pid, threads, options);
    printf("  %7d %6d %9.2f %% %9.1f %9.1f %10.1f", threads, rate, state.cpu / 1e4, state.ticks,
           state.stacks, state.streamed);
    return state;
}

/* Threads that queue for a few cores yield few samples, so the two costs are measured apart. A
 * sample's is the CPU time over the stacks read, for one thread at a high rate. A visit's, which is
 * a tick's look at one runnable thread, is what remains with many threads. Each keeps a part of the
 * fixed cost of a tick, which overstates the sum. Cache misses on a large machine are left out. */
void bench_busy(void)
{
    static const int rates[] = {499, 999}, thread_counts[] = {1, 4, 16, CORES};
    double sample = 0, visit = 0, ticks = 0;
    struct steady_state alone = {0};
    puts("  threads     Hz   of a core   ticks/s  stacks/s  streamed/s");
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        struct steady_state state = measure_streams(1, rates[i]);
        sample = state.cpu / state.stacks;
        printf("  %6.1f µs a sample\n", sample);
    }
    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        struct steady_state state = measure_streams(thread_counts[i], RATE);
        visit = (state.cpu - sample * state.stacks) / state.ticks / thread_counts[i];
        printf("  %6.1f µs a visit\n", visit);
        ticks = state.ticks;
        if (thread_counts[i] == 1)
            alone = state;
    }
    /* A thread with a core of its own is sampled as often as the lone one was. Smaller rings make
     * ticks as frequent as with the most threads. */
    double samples = CORES * fmax(alone.stacks, RATE) * sample / 1e4;
    double visits = CORES * ticks * visit / 1e4;
    printf("  %d busy cores would take %.1f %% of one: %.1f for samples and %.1f for visits\n",
           CORES, samples + visits, samples, visits);
    printf("  or %.1f %%, should a thread with no stream keep the ticks at %d Hz\n",
           samples + CORES * RATE * visit / 1e4, RATE);
}
