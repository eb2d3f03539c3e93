#include "sampler/cpu_calibration.h"

#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/sorted.h"

/* The counter lags by up to a timer interrupt, so it says little about a shorter time. */
#define SHORTEST_MEASURE (200 * MILLISECOND)

/* A smaller difference is left, so that counts stay whole where they are right. */
#define TOLERANCE 0.02

/* Threads with fewer periods running or queued are scaled together, since one may have none. */
enum { FEWEST_PERIODS = 10 };

void run_meter_note(struct run_meter *meter, uint64_t counter, int64_t lost)
{
    int64_t now = clock_now();
    /* A kernel with no scheduler statistics shows 0. In execve(), the id passes to another thread.
     */
    if (meter->looked_at && counter && counter >= meter->counter && lost == meter->lost) {
        meter->run_time += (int64_t)(counter - meter->counter);
        meter->elapsed += now - meter->looked_at;
    }
    meter->counter = counter;
    meter->looked_at = now;
    meter->lost = lost;
}

void run_meter_report(struct run_meter *meter, pid_t tid, struct measured_thread **threads)
{
    if (meter->elapsed)
        arrput(*threads, ((struct measured_thread){tid, meter->run_time, meter->elapsed}));
    meter->run_time = meter->elapsed = 0;
}

struct thread_times {
    pid_t tid;
    double run_time, elapsed;
    double sampled[STATE_COUNT];
    double factors[STATE_COUNT]; /* by which each state's samples are scaled */
    double moved[STATE_COUNT];   /* of each, the share that goes to the other runnable state */
};

DEFINE_ORDER(by_tid, struct thread_times, tid)

static struct thread_times *find(struct thread_times *all, pid_t tid)
{
    return array_find(all, &(struct thread_times){.tid = tid}, by_tid);
}

static struct thread_times *sum_up(const struct profile *profile,
                                   const struct measured_thread *threads)
{
    SCOPED(array_free) struct thread_times *parts = NULL;
    array_each(thread, threads)
        arrput(parts, ((struct thread_times){.tid = thread->tid,
                                             .run_time = (double)thread->run_time,
                                             .elapsed = (double)thread->elapsed,
                                             .factors = {1, 1, 1, 1}}));
    array_sort(parts, by_tid);
    struct thread_times *all = NULL;
    array_each(part, parts) {
        if (all && arrlast(all).tid == part->tid) {
            arrlast(all).run_time += part->run_time;
            arrlast(all).elapsed += part->elapsed;
        } else {
            arrput(all, *part);
        }
    }
    array_each(sample, profile->samples) {
        struct thread_times *times = find(all, sample->labels.tid);
        if (times)
            times->sampled[sample->labels.state] += sample->weight;
    }
    return all;
}

static double total_of(const struct thread_times *times)
{
    const double *sampled = times->sampled;
    return sampled[STATE_RUNNING] + sampled[STATE_QUEUED] + sampled[STATE_WAITING];
}

static double true_cpu_time(const struct thread_times *times)
{
    return fmin(1, times->run_time / times->elapsed) * total_of(times);
}

static bool is_pooled(const struct thread_times *times, int64_t period)
{
    return times->sampled[STATE_RUNNING] + times->sampled[STATE_QUEUED] <
           (double)(FEWEST_PERIODS * period);
}

static void plan(struct thread_times *times, double cpu)
{
    double running = times->sampled[STATE_RUNNING], queued = times->sampled[STATE_QUEUED],
           waiting = times->sampled[STATE_WAITING], excess = running - cpu;
    if (fabs(excess) <= TOLERANCE * running)
        return;
    /* A thread that hardly waits has lost its time to something else, and so was queued. */
    double to_waiting = waiting ? fmin(excess * waiting / (waiting + queued), waiting / 2) : 0;
    double new_queued = queued + excess - to_waiting;
    times->factors[STATE_WAITING] = waiting ? 1 + to_waiting / waiting : 1;
    if (running && queued) {
        times->factors[STATE_RUNNING] = cpu / running;
        times->factors[STATE_QUEUED] = new_queued / queued;
    } else {
        enum thread_state seen = running ? STATE_RUNNING : STATE_QUEUED;
        times->factors[seen] = (cpu + new_queued) / times->sampled[seen];
        times->moved[seen] =
            cpu + new_queued > 0 ? (running ? new_queued : cpu) / (cpu + new_queued) : 0;
    }
}

static void plan_all(struct thread_times *all, int64_t period)
{
    double pool_cpu = 0, pool_running = 0;
    array_each(times, all) {
        if (times->elapsed < SHORTEST_MEASURE)
            continue;
        if (is_pooled(times, period)) {
            pool_cpu += true_cpu_time(times);
            pool_running += times->sampled[STATE_RUNNING];
        } else {
            plan(times, true_cpu_time(times));
        }
    }
    array_each(times, all) {
        double running = times->sampled[STATE_RUNNING];
        if (times->elapsed >= SHORTEST_MEASURE && is_pooled(times, period) && running)
            plan(times, fmin(running * pool_cpu / pool_running, total_of(times)));
    }
}

void cpu_calibration_apply(struct profile *profile, const struct measured_thread *threads)
{
    SCOPED(array_free) struct thread_times *all = sum_up(profile, threads);
    plan_all(all, profile->period);
    for (size_t i = 0, count = arrlenu(profile->samples); i < count; i++) {
        struct profile_sample sample = profile->samples[i];
        const struct thread_times *times = find(all, sample.labels.tid);
        if (!times)
            continue;
        enum thread_state state = sample.labels.state;
        double weight = round(sample.weight * times->factors[state]);
        sample.weight = round(weight * times->moved[state]);
        /* Never zero, since the timeline refers to it. */
        profile->samples[i].weight = fmax(1, weight - sample.weight);
        sample.labels.state = state == STATE_RUNNING ? STATE_QUEUED : STATE_RUNNING;
        sample.count = 0;
        if (sample.weight > 0)
            profile_add_sample(profile, sample);
    }
}
