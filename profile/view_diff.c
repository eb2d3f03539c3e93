#include "profile/view_diff.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"

/* An array: for each of the view's stacks, the stack of `profile` that has the same names. */
static uint32_t *copy_stacks(struct profile *profile, const struct view *view)
{
    SCOPED(pointer_free)
    uint32_t *locations = memory_allocate(arrlenu(view->frames), sizeof *locations);
    for (size_t i = 0; i < arrlenu(view->frames); i++)
        locations[i] = profile_add_named_location(
            profile, 0, profile_add_string(profile, view->frames[i].name));

    uint32_t *stacks = NULL;
    SCOPED(array_free) uint32_t *row = NULL;
    for (uint32_t id = 0; id < interner_count(&view->stacks); id++) {
        struct view_stack stack = view_stack(view, id);
        array_clear(row);
        for (size_t level = stack.depth; level-- > 0;)
            arrput(row, locations[view_entry_frame(stack.entries[level])]);
        arrput(stacks, profile_add_stack(profile, row, stack.depth));
    }
    return stacks;
}

static double sample_count(const struct profile *profile)
{
    double weight = 0;
    array_each(sample, profile->samples)
        weight += sample->weight;
    return profile_count_of(profile, weight);
}

/* Adds one side's stacks to `profile`, and their counts to `counts`. `stacks` has each run's
 * result of copy_stacks(). */
static void add_side(struct profile *profile, struct view_runs side, uint32_t *const *stacks,
                     double *counts)
{
    double total = 0, runs = 0;
    for (size_t run = 0; run < side.count; run++) {
        double count = sample_count(side.views[run]->profile);
        total += count;
        runs += count > 0;
    }
    for (size_t run = 0; run < side.count; run++) {
        const struct view *view = side.views[run];
        double own = sample_count(view->profile);
        double scale = own > 0 ? total / (double)side.count / runs / own : 0;
        for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
            uint32_t stack = stacks[run][view->sample_stacks[i]];
            counts[stack] +=
                scale * profile_count_of(view->profile, view->profile->samples[i].weight);
            profile_add_sample(profile, (struct profile_sample){.stack = stack});
        }
    }
}

struct view_diff view_diff_of_runs(struct view_runs before, struct view_runs after)
{
    struct profile *profile = profile_create();
    const struct view *first = after.views[0];
    profile->period = first->profile->period;
    profile->event = first->profile->event;
    SCOPED(array_free_arrays) uint32_t **stacks = NULL;
    for (size_t run = 0; run < before.count; run++)
        arrput(stacks, copy_stacks(profile, before.views[run]));
    for (size_t run = 0; run < after.count; run++) {
        arrput(stacks, copy_stacks(profile, after.views[run]));
        profile->duration += after.views[run]->profile->duration / (int64_t)after.count;
    }
    size_t count = interner_count(&profile->stacks);
    SCOPED(pointer_free) double *old_counts = memory_allocate(count, sizeof *old_counts);
    SCOPED(pointer_free) double *new_counts = memory_allocate(count, sizeof *new_counts);
    add_side(profile, after, stacks + before.count, new_counts);
    add_side(profile, before, stacks, old_counts);

    double *earlier = NULL;
    array_each(sample, profile->samples) {
        sample->count = llround(fmin(new_counts[sample->stack], 0x1p62));
        sample->weight = new_counts[sample->stack] * (double)MAX(profile->period, 1);
        arrput(earlier, old_counts[sample->stack]);
    }
    struct error unused; /* only options can fail */
    struct view *view = view_create(profile, &(struct view_options){0}, &unused);
    view->options = first->options; /* already applied, but headings name them */
    return (struct view_diff){profile, view, earlier};
}

struct view_diff view_diff_of(const struct view *before, const struct view *after)
{
    return view_diff_of_runs((struct view_runs){&before, 1}, (struct view_runs){&after, 1});
}

void view_diff_clear(struct view_diff *diff)
{
    view_destroy(diff->view);
    profile_destroy(diff->profile);
    arrfree(diff->before);
}
