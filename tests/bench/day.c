/* Draws a day of windows. They are resampled from one fast recording of
 * tests/targets/varied_server.c: each gets the waiting threads, and as many running samples as 19
 * Hz would give, at random. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "profile/formats/saved.h"
#include "store/entry.h"
#include "tests/bench/bench.h"
#include "tests/bench/usage.h"

enum { WINDOWS = 8640, WINDOW_SECONDS = 10, RATE = 19, TICKS = WINDOW_SECONDS * RATE };
enum { BUSY_THREADS = 2, ROUNDS = 3 };

#define TARGET "varied_server"
#define MIDNIGHT (INT64_C(1772323200) * SECOND)

struct pool {
    struct profile *profile;
    struct profile_sample *waiting; /* array: one for each idle thread */
    struct profile_sample *running; /* array: one for each tick of a busy thread */
};

static void pool_clear(struct pool *pool)
{
    profile_destroy(pool->profile);
    arrfree(pool->waiting);
    arrfree(pool->running);
}

PRINTF_LIKE(1) static void shell(const char *format, ...)
{
    SCOPED(pointer_free) char *command = MEMORY_FORMAT_REST(format);
    bench_wait(bench_start(command, NULL));
}

static struct profile *record(const char *directory)
{
    SCOPED(pointer_free) char *path = memory_format("%s/pool.pb.gz", directory);
    /* The target ends with its input, and `sleep` holds that open. */
    shell("sleep 22 | stacktap record -r 2000 --budget 100 -d 20 -o '%s' -- " TARGET
          " >/dev/null 2>&1",
          path);
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct error error;
    struct profile *profile = saved_read(fd, path, &(struct folded_options){0}, NULL, &error);
    if (!profile)
        errx(EXIT_FAILURE, "%s", error.message);
    return profile;
}

static struct pool pool_of(struct profile *profile)
{
    struct pool pool = {.profile = profile};
    uint32_t middle = 0;
    array_each(sample, profile->samples)
        middle = MAX(middle, sample->labels.block / 2U);
    array_each(sample, profile->samples) {
        if (sample->labels.state == STATE_RUNNING)
            for (int64_t i = 0; i < sample->count; i++)
                arrput(pool.running, *sample);
        else if (sample->labels.block == middle && sample->weight > 100 * profile->period)
            arrput(pool.waiting, *sample);
    }
    if (!pool.running || !pool.waiting)
        errx(EXIT_FAILURE, "the recording lacks running or waiting threads");
    return pool;
}

static void add_sample(struct profile *window, struct profile_sample sample, int64_t count)
{
    sample.labels.block = 1;
    sample.count = count;
    sample.weight = (double)(count * window->period);
    profile_add_sample(window, sample);
}

/* The window shares the pool's tables; a file gets only the entries that its samples refer to. */
static void fill_window(struct pool *pool, int index, unsigned *seed)
{
    struct profile *window = pool->profile;
    array_clear(window->samples);
    id_index_clear(&window->sample_index);
    window->period = SECOND / RATE;
    window->duration = WINDOW_SECONDS * SECOND;
    window->start_time = MIDNIGHT + index * window->duration;
    array_each(sample, pool->waiting)
        add_sample(window, *sample, TICKS);
    for (int i = 0; pool->running && i < BUSY_THREADS * TICKS; i++)
        add_sample(window, pool->running[(size_t)rand_r(seed) % arrlenu(pool->running)], 1);
}

/* Not through the store's writer, which would sync 8,640 times. Gives the size. */
static long save_window(const struct profile *window, const char *directory)
{
    struct store_entry entry = {
        .target = TARGET, .time = window->start_time, .span = window->duration};
    SCOPED(pointer_free) char *relative = entry_path(&entry);
    SCOPED(pointer_free) char *path = memory_format("%s/%s", directory, relative);
    SCOPED(stream_close) FILE *file = fopen(path, "we");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    pprof_write(file, window, NULL);
    if (fflush(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    return ftell(file);
}

static void describe_window(const struct profile *window)
{
    SCOPED(interner_clear) struct interner stacks = {0};
    SCOPED(interner_clear) struct interner locations = {0};
    array_each(sample, window->samples) {
        struct profile_stack stack = profile_stack(window, sample->stack);
        interner_add(&stacks, &sample->stack, sizeof sample->stack);
        for (size_t i = 0; i < stack.depth; i++)
            interner_add(&locations, &stack.locations[i], sizeof *stack.locations);
    }
    printf("  one window: %zu samples, %zu distinct stacks, %zu locations\n",
           arrlenu(window->samples), interner_count(&stacks), interner_count(&locations));
}

static void make_day(const char *directory)
{
    SCOPED(pool_clear) struct pool pool = pool_of(record(directory));
    shell("mkdir -p '%s/" TARGET "/%s'", directory, entry_day_folder(MIDNIGHT).text);
    unsigned seed = 1;
    long size = 0;
    for (int i = 0; i < WINDOWS; i++) {
        fill_window(&pool, i, &seed);
        size += save_window(pool.profile, directory);
    }
    describe_window(pool.profile);
    printf("  the day: %d windows, %.0f MB, %zu distinct stacks\n", WINDOWS, (double)size / 1e6,
           interner_count(&pool.profile->stacks));
}

struct costs {
    double *elapsed, *cpu, *memory; /* arrays */
};

static void costs_clear(struct costs *costs)
{
    arrfree(costs->elapsed);
    arrfree(costs->cpu);
    arrfree(costs->memory);
}

PRINTF_LIKE(2) static void measure(struct costs *costs, const char *format, ...)
{
    SCOPED(pointer_free) char *command = MEMORY_FORMAT_REST(format);
    int64_t start = clock_now();
    pid_t pid = bench_start(command, NULL);
    usage_watch_memory(pid);
    struct usage usage = usage_reap(pid);
    arrput(costs->elapsed, (double)(clock_now() - start) / SECOND);
    arrput(costs->cpu, usage.cpu_seconds);
    arrput(costs->memory, usage.peak_megabytes);
}

static void draw_day(const char *directory)
{
    SCOPED(costs_clear) struct costs day = {0};
    SCOPED(costs_clear) struct costs half = {0};
    SCOPED(costs_clear) struct costs gzip = {0};
    for (int round = 0; round < ROUNDS; round++) {
        measure(&day, "stacktap flamegraph '%s' >/dev/null 2>&1", directory);
        measure(&half, "stacktap flamegraph '%s' --since 2026-03-01T12:00Z >/dev/null 2>&1",
                directory);
        measure(&gzip, "find '%s/" TARGET "' -type f -exec gzip -t {} +", directory);
    }
    bench_row("stacktap, elapsed", day.elapsed, "s", 0);
    double cpu = bench_row("stacktap, CPU", day.cpu, "s", 0);
    bench_row("gzip -t alone, CPU", gzip.cpu, "s", cpu);
    double memory = bench_row("stacktap, peak memory", day.memory, "MB", 0);
    bench_row("the same for half a day", half.memory, "MB", memory);
}

void bench_day(void)
{
    const char *parent = getenv("TMPDIR");
    SCOPED(pointer_free)
    char *directory = memory_format("%s/stacktap-day-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(directory))
        err(EXIT_FAILURE, "%s", directory);
    /* In a child, since a command's peak memory counts what it was forked from. */
    pid_t maker = fork();
    if (maker < 0)
        err(EXIT_FAILURE, "fork");
    if (maker == 0) {
        make_day(directory);
        exit(EXIT_SUCCESS);
    }
    bench_wait(maker);
    draw_day(directory);

    shell("rm -r '%s'", directory);
}
