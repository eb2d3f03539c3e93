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
    if (!profile->has_queued)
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

/* Adds a sample whose weight is the length of a run, scaled as all its thread's runs are. */
static uint32_t add_scaled(struct profile *profile, struct profile_sample sample,
                           const struct thread_times *times)
{
    enum thread_state state = sample.labels.state,
                      other = state == STATE_RUNNING ? STATE_QUEUED : STATE_RUNNING;
    double share = sample.weight / times->runs[state];
    /* A thread that was only ever seen running may have been queued too, and the reverse. */
    if ((state == STATE_RUNNING || state == STATE_QUEUED) && !times->runs[other]) {
        struct profile_sample unseen = sample;
        unseen.labels.state = other;
        unseen.weight = round(share * times->weights[other]);
        if (unseen.weight > 0)
            profile_add_sample(profile, unseen);
    }
    sample.weight = fmax(1, round(share * times->weights[state]));
    return profile_add_sample(profile, sample);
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
