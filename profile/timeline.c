#include "profile/timeline.h"

#include "base/array.h"
#include "base/random.h"
#include "base/scope.h"

void timeline_clear(struct timeline *timeline)
{
    arrfree(timeline->runs);
    arrfree(timeline->latest);
    *timeline = (struct timeline){0};
}

void timeline_append(struct timeline *timeline, struct timeline_run run)
{
    if (run.end <= run.start)
        return;
    while (arrlenu(timeline->latest) <= run.sample)
        arrput(timeline->latest, 0);
    uint32_t *latest = &timeline->latest[run.sample];
    if (timeline->runs && *latest && timeline->runs[*latest - 1].end == run.start) {
        timeline->runs[*latest - 1].end = run.end;
        return;
    }
    arrput(timeline->runs, run);
    *latest = (uint32_t)arrlenu(timeline->runs);
}

/* All times in one grain share a draw, so that runs keep their order and leave no gaps. */
static int64_t round_at_random(int64_t time, int64_t grain)
{
    uint64_t seed = (uint64_t)(time / grain) * 31 + (uint64_t)grain;
    return (time + (int64_t)(random_next(&seed) % (uint64_t)grain)) / grain * grain;
}

static void append_rounded(struct timeline *timeline, struct timeline_run run)
{
    run.start = round_at_random(run.start, timeline->grain);
    run.end = round_at_random(run.end, timeline->grain);
    timeline_append(timeline, run);
}

static struct timeline_run *take_runs(struct timeline *timeline)
{
    array_each(latest, timeline->latest)
        *latest = 0;
    return TAKE(timeline->runs);
}

void timeline_coarsen(struct timeline *timeline)
{
    SCOPED(array_free) struct timeline_run *runs = take_runs(timeline);
    timeline->grain *= 2;
    array_each(old, runs)
        append_rounded(timeline, *old);
}

void timeline_record(struct timeline *timeline, struct timeline_run run)
{
    append_rounded(timeline, run);
    while (arrlenu(timeline->runs) > TIMELINE_SPARE_RUNS + arrlenu(timeline->latest))
        timeline_coarsen(timeline);
}

void timeline_renumber(struct timeline *timeline, const uint32_t *ids)
{
    SCOPED(array_free) struct timeline_run *runs = take_runs(timeline);
    array_clear(timeline->latest);
    array_each(run, runs)
        if (ids[run->sample] != TIMELINE_NO_SAMPLE)
            timeline_append(timeline,
                            (struct timeline_run){run->start, run->end, ids[run->sample]});
}
