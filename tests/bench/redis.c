/* The throughput that a saturated redis-server loses.
 *
 * A machine's speed drifts by far more than that, so the loss is not taken from throughput itself.
 * The server reads its own clock after each batch of commands, some tens of microseconds apart.
 * Whatever a batch takes beyond the usual for the few milliseconds around it is a delay, and the
 * drift cancels. An unsampled server has delays too, so windows with and without stacktap take
 * turns, and the loss is the difference in their shares of delay. Each sampled window has a
 * stacktap of its own, past its start-up. A second unsampled window shows the method's noise.
 *
 * Included is all that holds up a few batches: stops, perf interrupts, waits for a CPU, migrations,
 * and the worst of the cold caches after them. Left out are:
 * - stacktap's start and end;
 * - a slowdown spread evenly over all batches, as from a shared cache or core, and with it the
 *   first microsecond or two of each delay. Only the column "throughput" has those;
 * - in the column "short delays", what a delay lasts beyond 1 ms, which is mostly the hypervisor's
 *   doing. "all delays" has that, and "queued" has the server's waits for a CPU, from schedstat;
 * - events too rare to touch a fifth of the rounds, since the mean over rounds is trimmed;
 * - competition with a heavy client. Ours is light, so on two cores stacktap has one nearly free.
 */
#include <err.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "base/scope.h"
#include "profile/statistics.h"
#include "target/live/proc.h"
#include "tests/bench/redis_load.h"
#include "tests/bench/sampled.h"

enum { DEFAULT_SECONDS = 88, FEWEST_ROUNDS = 5, GROUP = 128, SHORT_DELAY_MICROSECONDS = 1000 };
/* A noisy machine gets more time, until the short delays are known this well. */
#define RESOLUTION 0.003
enum { MOST_EXTENSION = 5 };

#define WINDOW (500 * MILLISECOND)
#define WARM_UP (50 * MILLISECOND)
#define START_UP (600 * MILLISECOND)

/* The others are compared with the first. */
static const struct turn {
    const char *name, *options;
} turns[] = {
    {"unsampled", NULL},
    {"nothing (the noise)", NULL},
    {"the defaults", ""},
    {"--stop never", "--stop never"},
};

/* The first three are shares of a window's time. The last is the logarithm of a batch's mean time,
 * so that a difference is a share too. */
enum measure { SHORT_DELAYS, ALL_DELAYS, QUEUED, SLOWNESS, MEASURES };

/* Arrays, with a value for each round. */
struct results {
    double *measures[MEASURES];
    double *commands, *stops, *streamed;
};

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* The usual time of a batch is the mean of the group's middle half. A median would be too coarse,
 * as the clock gives whole microseconds. */
static void add_delays(const int64_t *times, double *measures)
{
    double lengths[GROUP], usual = 0;
    for (int i = 0; i < GROUP; i++)
        lengths[i] = (double)(times[i + 1] - times[i]);
    qsort(lengths, GROUP, sizeof *lengths, compare_values);
    for (int i = GROUP / 4; i < GROUP * 3 / 4; i++)
        usual += lengths[i] * 2 / GROUP;
    for (int i = 0; i < GROUP; i++) {
        measures[SHORT_DELAYS] += MIN(lengths[i] - usual, SHORT_DELAY_MICROSECONDS);
        measures[ALL_DELAYS] += lengths[i] - usual;
    }
}

static double nanoseconds_queued(pid_t pid)
{
    char text[128], *rest;
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/schedstat", pid).text, text, sizeof text) ||
        !(rest = strchr(text, ' ')))
        errx(EXIT_FAILURE, "cannot read the server's schedstat");
    return strtod(rest, NULL);
}

static void measure_window(struct redis_load *load, struct results *results)
{
    SCOPED(array_free) int64_t *times = NULL;
    double measures[MEASURES] = {0}, queued = nanoseconds_queued(load->server);
    int64_t start = clock_now();
    redis_load_run(load, WINDOW, &times);
    measures[QUEUED] = (nanoseconds_queued(load->server) - queued) / (double)(clock_now() - start);

    size_t batches = 0;
    for (; batches + GROUP < arrlenu(times); batches += GROUP)
        add_delays(times + batches, measures);
    if (batches == 0)
        errx(EXIT_FAILURE, "the server was not under load");
    double span = (double)(times[batches] - times[0]);
    measures[SHORT_DELAYS] /= span - (measures[ALL_DELAYS] - measures[SHORT_DELAYS]);
    measures[ALL_DELAYS] /= span;
    measures[SLOWNESS] = log(span / (double)batches);
    for (int measure = 0; measure < MEASURES; measure++)
        arrput(results->measures[measure], measures[measure]);
    arrput(results->commands, (double)batches * REDIS_BATCH_SETS * 1e6 / span);
}

static void take_turn(struct redis_load *load, const struct turn *turn, struct results *results)
{
    if (!turn->options) {
        redis_load_run(load, WARM_UP, NULL);
        measure_window(load, results);
        return;
    }
    SCOPED(record_run_clear) struct record_run run = record_run_start(load->server, turn->options);
    redis_load_run(load, START_UP, NULL);
    measure_window(load, results);
    kill(run.pid, SIGINT);
    record_run_finish(&run);
    if (!record_run_count(&run, ";aeMain;"))
        errx(EXIT_FAILURE, "stacktap's profile lacks the server's stacks");
    arrput(results->stops, run.stops / run.seconds);
    arrput(results->streamed, run.streamed / run.seconds);
}

/* The mean of the differences without the highest and the lowest fifth. Its variance comes from the
 * winsorized differences, as Tukey and McLaughlin give it. */
static struct estimate trimmed_difference(const double *with, const double *without)
{
    size_t count = arrlenu(with), cut = count / 5;
    SCOPED(array_free) double *differences = NULL;
    for (size_t i = 0; i < count; i++)
        arrput(differences, with[i] - without[i]);
    array_sort(differences, compare_values);
    double kept = (double)(count - 2 * cut), kept_sum = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        size_t nearest = MIN(MAX(i, cut), count - cut - 1);
        kept_sum += nearest == i ? differences[i] : 0;
        sum += differences[nearest];
        squares += differences[nearest] * differences[nearest];
    }
    double variance = (squares - sum * sum / (double)count) / (kept * (kept - 1));
    return (struct estimate){kept_sum / kept, variance, kept - 1};
}

static bool is_resolved(const struct results *results)
{
    for (size_t turn = 1; turn < COUNT_OF(turns); turn++)
        if (estimate_error(trimmed_difference(results[turn].measures[SHORT_DELAYS],
                                              results->measures[SHORT_DELAYS])) > RESOLUTION)
            return false;
    return true;
}

static void print_results(struct results *results)
{
    printf("  %-20s %15s %15s %15s %15s\n", "% lost to", "short delays", "all delays", "queued",
           "throughput");
    for (size_t turn = 1; turn < COUNT_OF(turns); turn++) {
        printf("  %-20s", turns[turn].name);
        for (int measure = 0; measure < MEASURES; measure++) {
            struct estimate loss =
                trimmed_difference(results[turn].measures[measure], results->measures[measure]);
            printf(" %7.2f ± %5.2f", 100 * loss.value, 100 * estimate_error(loss));
        }
        putchar('\n');
    }
    printf("  (95%% intervals, %zu rounds)\n", arrlenu(results->commands));
    bench_row("unsampled", results->commands, "commands/s", 0);
    for (size_t turn = 0; turn < COUNT_OF(turns); turn++) {
        if (!turns[turn].options)
            continue;
        printf(" %s, start-up included\n", turns[turn].name);
        bench_row("stops", results[turn].stops, "Hz", 0);
        bench_row("streamed samples", results[turn].streamed, "Hz", 0);
    }
}

void bench_redis(void)
{
    SCOPED(redis_load_end) struct redis_load load = redis_load_start();
    redis_load_run(&load, START_UP, NULL);
    struct results results[COUNT_OF(turns)] = {0};
    size_t order[COUNT_OF(turns)] = {0};
    uint64_t random = 1;
    int64_t start = clock_now(), length = sampled_length(DEFAULT_SECONDS);
    for (int round = 0;; round++) {
        int64_t elapsed = clock_now() - start;
        if (round >= FEWEST_ROUNDS && elapsed > length &&
            (elapsed > MOST_EXTENSION * length || is_resolved(results)))
            break;
        /* Shuffled, so that no turn always follows another. */
        for (size_t i = 0; i < COUNT_OF(turns); i++) {
            size_t other = random_next(&random) % (i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        for (size_t i = 0; i < COUNT_OF(turns); i++)
            take_turn(&load, &turns[order[i]], &results[order[i]]);
    }
    print_results(results);
    for (size_t turn = 0; turn < COUNT_OF(turns); turn++) {
        for (int measure = 0; measure < MEASURES; measure++)
            arrfree(results[turn].measures[measure]);
        arrfree(results[turn].commands);
        arrfree(results[turn].stops);
        arrfree(results[turn].streamed);
    }
}
