#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

/* Between runs, a function with fewer samples in all could not pass the test. Leaving it out spares
 * the others a stricter correction. */
enum { FEWEST_SAMPLES = 10 };

/* A run that has samples. */
struct run {
    int side;
    double samples;
    struct estimate absent;     /* the share of a function that has no samples */
    struct frame_share *shares; /* array */
    uint32_t *frames;           /* array, by change: its frame plus one, or 0 */
};

static void runs_free(struct run **runs)
{
    array_each(run, *runs) {
        arrfree(run->shares);
        arrfree(run->frames);
    }
    arrfree(*runs);
}

static struct frame_share share_in(const struct run *run, size_t change)
{
    uint32_t frame = change < arrlenu(run->frames) ? run->frames[change] : 0;
    return frame ? run->shares[frame - 1] : (struct frame_share){0, run->absent, run->absent};
}

/* Adds a change for each name that is new. */
static void match_names(struct comparison *comparison, struct interner *names,
                        const struct view *view, struct run *run)
{
    array_each(frame, view->frames) {
        uint32_t id = interner_add(names, frame->name, view_frame_key_size(frame));
        if (id >= arrlenu(comparison->changes))
            arrput(comparison->changes, ((struct change){.name = frame->name, .spread = NAN}));
        while (arrlenu(run->frames) <= id)
            arrput(run->frames, 0);
        run->frames[id] = (uint32_t)(frame - view->frames) + 1;
    }
}

static void add_side(struct comparison *comparison, int which, struct view_runs views,
                     struct interner *names, struct run **runs)
{
    struct comparison_side *side = &comparison->sides[which];
    side->runs = views.count;
    for (size_t i = 0; i < views.count; i++) {
        const struct view *view = views.views[i];
        struct blocks blocks = blocks_of(view->profile);
        struct run run = {
            .side = which,
            .samples = profile_count_of(view->profile, blocks.total),
            .absent = blocks_share(&blocks, (const double[MOST_JOINED_BLOCKS]){0}),
        };
        side->samples += run.samples / (double)views.count;
        side->time += view->profile->period || view->profile->unit.kind == UNIT_NANOSECONDS
                          ? blocks.total / (double)views.count
                          : NAN;
        if (blocks.total <= 0) {
            side->empty_runs++;
            continue;
        }
        if (!blocks.width)
            side->untestable = "does not say when its samples were taken; record to a .pb.gz file";
        else if (isnan(run.absent.variance))
            side->untestable = "has samples in too few blocks of time; record for longer";
        run.shares = shares_of_frames(view, &blocks);
        match_names(comparison, names, view, &run);
        arrput(*runs, run);
    }
}

/* Each of these two fills in a change, and gives its p-value. */
static double test_within_runs(struct change *change, size_t id, const struct run *runs)
{
    for (int side = BEFORE; side <= AFTER; side++)
        change->total[side] = change->self[side] = (struct estimate){0, NAN, 0};
    array_each(run, runs) {
        change->total[run->side] = share_in(run, id).total;
        change->self[run->side] = share_in(run, id).self;
    }
    return estimate_compare(change->total[BEFORE], change->total[AFTER]);
}

static double test_between_runs(struct change *change, size_t id, const struct run *runs)
{
    struct run_shares total[2] = {0}, self[2] = {0};
    double samples = 0;
    array_each(run, runs) {
        struct frame_share share = share_in(run, id);
        double value = share.total.value, variance = share.total.variance;
        if (isnan(variance)) /* with no blocks, samples are taken as independent */
            variance = value * (1 - value) / run->samples;
        run_shares_add(&total[run->side], value, variance);
        run_shares_add(&self[run->side], share.self.value, 0);
        samples += value * run->samples;
    }
    for (int side = BEFORE; side <= AFTER; side++) {
        change->total[side] = (struct estimate){total[side].mean, NAN, 0};
        change->self[side] = (struct estimate){self[side].mean, NAN, 0};
    }
    change->spread = run_shares_spread(total);
    return samples < FEWEST_SAMPLES ? NAN : run_shares_compare(total);
}

static void test_changes(struct comparison *comparison, const struct run *runs)
{
    struct change *changes = comparison->changes;
    size_t count = arrlenu(changes);
    SCOPED(pointer_free) double *chances = memory_allocate(count, sizeof *chances);
    SCOPED(pointer_free) bool *marks = memory_allocate(count, sizeof *marks);
    for (size_t i = 0; i < count; i++)
        chances[i] = comparison->is_between_runs ? test_between_runs(&changes[i], i, runs)
                                                 : test_within_runs(&changes[i], i, runs);
    statistics_mark_significant(chances, count, marks);
    for (size_t i = 0; i < count; i++)
        changes[i].is_significant = marks[i];
}

/* Rounded, so that the last bits of a sum don't decide the order. */
static long size_of(const struct estimate shares[2])
{
    return lround(fabs(change_in(shares)) * 1e9);
}

static int by_importance(const void *left_item, const void *right_item)
{
    const struct change *left = left_item, *right = right_item;
    return COMPARE(right->is_significant, left->is_significant) ?: COMPARE(size_of(right->total), size_of(left->total)) ?: COMPARE(size_of(right->self), size_of(left->self)) ?: strcmp(left->name, right->name);
}

static void describe_units(struct comparison *comparison, const struct view_runs sides[2])
{
    bool has_queued = false, counts_queued = false;
    comparison->mode = sides[AFTER].views[0]->options.mode;
    comparison->counts_faults = true;
    comparison->unit = sides[AFTER].views[0]->profile->unit;
    for (int side = BEFORE; side <= AFTER; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            const struct profile *profile = sides[side].views[i]->profile;
            comparison->counts_faults &= profile->event == EVENT_FAULTS;
            has_queued |= profile->has_queued;
            counts_queued |= profile_counts_queued_as_running(profile);
        }
    }
    comparison->mixes_cpu_times = comparison->mode == VIEW_CPU && has_queued && counts_queued;
}

/* Only the test within runs needs blocks of time. */
static void choose_test(struct comparison *comparison)
{
    struct comparison_side *sides = comparison->sides;
    size_t before = comparison_runs_with_samples(&sides[BEFORE]),
           after = comparison_runs_with_samples(&sides[AFTER]);
    comparison->is_between_runs = before > 1 || after > 1;
    if (comparison->is_between_runs || !before || !after) {
        sides[BEFORE].untestable = before ? NULL : "has no samples to compare";
        sides[AFTER].untestable = after ? NULL : "has no samples to compare";
    }
}

struct comparison comparison_of_runs(struct view_runs before, struct view_runs after)
{
    const struct view_runs views[] = {before, after};
    struct comparison comparison = {0};
    describe_units(&comparison, views);
    SCOPED(interner_clear) struct interner names = {0};
    SCOPED(runs_free) struct run *runs = NULL;
    for (int side = BEFORE; side <= AFTER; side++)
        add_side(&comparison, side, views[side], &names, &runs);
    choose_test(&comparison);
    test_changes(&comparison, runs);
    array_sort(comparison.changes, by_importance);
    return comparison;
}

struct comparison comparison_of(const struct view *before, const struct view *after)
{
    return comparison_of_runs((struct view_runs){&before, 1}, (struct view_runs){&after, 1});
}

void comparison_clear(struct comparison *comparison)
{
    arrfree(comparison->changes);
}

const char *change_presence(const struct change *change)
{
    bool was = change->total[BEFORE].value > 0, is = change->total[AFTER].value > 0;
    if (was == is)
        return NULL;
    return is ? "new" : "vanished";
}
