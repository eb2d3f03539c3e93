#include "profile/time_order.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/view.h"

enum { MOST_BLOCKS = 20 };

bool time_order_check(const struct profile *profile, struct error *error)
{
    if (profile->event == EVENT_FAULTS)
        return error_set(error, "it counts page faults, whose order is not kept; record without "
                                "--event faults");
    if (time_order_is_kept(profile))
        return true;
    if (view_lacks_labels(profile))
        return error_set(error, "its samples have no times (folded text has none); record to "
                                ".pb.gz, which keeps them");
    if (!profile_is_detailed(profile))
        return error_set(error, "its samples have no times, which other tools and format 1 did not "
                                "keep; record again");
    return error_set(error, "its samples have no times, which a merge and a daemon's windows do "
                            "not keep; use one file as 'stacktap record' wrote it");
}

static int compare_threads(const struct profile *profile, const struct timeline_run *left,
                           const struct timeline_run *right)
{
    const struct labels *a = &profile->samples[left->sample].labels,
                        *b = &profile->samples[right->sample].labels;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int by_thread_and_time(const void *left, const void *right, void *profile)
{
    const struct timeline_run *a = left, *b = right;
    return compare_threads(profile, a, b) ?: COMPARE(a->start, b->start) ?: COMPARE(a->sample, b->sample);
}

struct timeline_run *time_order_runs(const struct profile *profile)
{
    struct timeline_run *runs = NULL;
    array_extend(runs, profile->timeline.runs);
    if (!runs)
        return NULL;
    qsort_r(runs, arrlenu(runs), sizeof *runs, by_thread_and_time, (void *)profile);
    size_t kept = 0;
    array_each(run, runs) {
        if (kept && compare_threads(profile, &runs[kept - 1], run) == 0)
            run->start = MAX(run->start, runs[kept - 1].end);
        run->end = MIN(run->end, profile->duration);
        if (run->start < run->end)
            runs[kept++] = *run;
    }
    arrsetlen(runs, kept);
    return runs;
}

size_t time_order_thread_end(const struct profile *profile, const struct timeline_run *runs,
                             size_t first)
{
    size_t end = first + 1;
    while (end < arrlenu(runs) && compare_threads(profile, &runs[first], &runs[end]) == 0)
        end++;
    return end;
}

/* One thread's time in each state. CPU time is calibrated, so weights and runs differ. */
struct thread_times {
    double weights[STATE_COUNT], runs[STATE_COUNT];
};

/* An array by thread. `thread_of` is beside the samples. */
static struct thread_times *sum_times(const struct profile *profile,
                                      const struct timeline_run *runs, uint32_t *thread_of)
{
    SCOPED(interner_clear) struct interner threads = {0};
    struct thread_times *times = NULL;
    array_each(sample, profile->samples) {
        int32_t key[] = {sample->labels.pid, sample->labels.tid};
        uint32_t thread = interner_add(&threads, key, sizeof key);
        if (thread >= arrlenu(times))
            arrput(times, (struct thread_times){0});
        thread_of[sample - profile->samples] = thread;
        times[thread].weights[sample->labels.state] += sample->weight;
    }
    array_each(run, runs)
        times[thread_of[run->sample]].runs[profile->samples[run->sample].labels.state] +=
            (double)(run->end - run->start);
    return times;
}

/* A thread that was only ever seen running may have been queued too, and the reverse. Gives the
 * sample for that time, which may weigh nothing. `share` is of the thread's runs in its state. */
static struct profile_sample unseen_part(struct profile_sample sample,
                                         const struct thread_times *times, double share)
{
    enum thread_state state = sample.labels.state,
                      other = state == STATE_RUNNING ? STATE_QUEUED : STATE_RUNNING;
    bool has_any = thread_state_is_runnable(state) && !times->runs[other];
    sample.labels.state = other;
    sample.weight = has_any ? round(share * times->weights[other]) : 0;
    return sample;
}

/* Adds a sample whose weight is the length of a run, scaled as all its thread's runs are. */
static uint32_t add_scaled(struct profile *profile, struct profile_sample sample,
                           const struct thread_times *times)
{
    double share = sample.weight / times->runs[sample.labels.state];
    struct profile_sample unseen = unseen_part(sample, times, share);
    if (unseen.weight > 0)
        profile_add_sample(profile, unseen);
    sample.weight = fmax(1, round(share * times->weights[sample.labels.state]));
    return profile_add_sample(profile, sample);
}

/* Samples are distinct, so if all are added in order, this gives their positions. */
static uint32_t find_sample(struct interner *samples, const struct profile_sample *sample)
{
    return interner_add(samples, sample,
                        offsetof(struct profile_sample, labels) + sizeof sample->labels);
}

struct weighed_run *time_order_weigh(const struct profile *profile)
{
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    SCOPED(pointer_free)
    uint32_t *thread_of = memory_allocate(arrlenu(profile->samples), sizeof *thread_of);
    SCOPED(array_free) struct thread_times *all = sum_times(profile, runs, thread_of);
    SCOPED(interner_clear) struct interner samples = {0};
    array_each(sample, profile->samples)
        find_sample(&samples, sample);
    struct weighed_run *weighed = NULL;
    array_each(run, runs) {
        const struct profile_sample *sample = &profile->samples[run->sample];
        const struct thread_times *times = &all[thread_of[run->sample]];
        double share = (double)(run->end - run->start) / times->runs[sample->labels.state];
        arrput(weighed, ((struct weighed_run){*run, share * times->weights[sample->labels.state]}));
        struct profile_sample unseen = unseen_part(*sample, times, share);
        run->sample = unseen.weight > 0 ? find_sample(&samples, &unseen) : TIMELINE_NO_SAMPLE;
        if (run->sample < arrlenu(profile->samples))
            arrput(weighed, ((struct weighed_run){*run, unseen.weight}));
    }
    return weighed;
}

void time_order_cut(struct profile *profile, int64_t since, int64_t until)
{
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    SCOPED(pointer_free)
    uint32_t *thread_of = memory_allocate(arrlenu(profile->samples), sizeof *thread_of);
    SCOPED(array_free) struct thread_times *times = sum_times(profile, runs, thread_of);
    SCOPED(array_free) struct profile_sample *samples = profile_take_samples(profile);
    struct timeline cut = {profile->timeline.grain, profile->timeline.origin + since, NULL, NULL};
    timeline_clear(&profile->timeline);
    int64_t length = until - since, block_length = MAX(cut.grain, (length - 1) / MOST_BLOCKS + 1);
    array_each(run, runs) {
        int64_t start = MAX(run->start, since) - since, end = MIN(run->end, until) - since;
        for (int64_t part; start < end; start += part) {
            part = MIN(end - start, block_length - start % block_length);
            struct profile_sample sample = samples[run->sample];
            sample.labels.block = (uint32_t)(start / block_length + 1);
            sample.weight = (double)part;
            sample.count = 0;
            uint32_t id = add_scaled(profile, sample, &times[thread_of[run->sample]]);
            timeline_append(&cut, (struct timeline_run){start, start + part, id});
        }
    }
    array_each(sample, profile->samples)
        sample->count = llround(fmin(profile_count_of(profile, sample->weight), 0x1p62));
    profile->timeline = cut;
    resources_cut(&profile->resources, since, until);
    if (profile->start_time && profile->start_time <= INT64_MAX - since)
        profile->start_time += since;
    profile->duration = length;
}
