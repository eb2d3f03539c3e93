#include "profile/view_diff.h"

#include "base/array.h"

/* For each of the view's stacks, the stack of `profile` that has the same names. */
static uint32_t *copy_stacks(struct profile *profile, const struct view *view)
{
    SCOPED(pointer_free)
    uint32_t *locations = memory_allocate(arrlenu(view->frames), sizeof *locations);
    for (size_t i = 0; i < arrlenu(view->frames); i++)
        locations[i] = profile_add_named_location(
            profile, 0, profile_add_string(profile, view->frames[i].name));

    uint32_t *stacks = memory_allocate(interner_count(&view->stacks), sizeof *stacks);
    SCOPED(array_free) uint32_t *row = NULL;
    for (uint32_t id = 0; id < interner_count(&view->stacks); id++) {
        struct view_stack stack = view_stack(view, id);
        array_clear(row);
        for (size_t level = stack.depth; level-- > 0;)
            arrput(row, locations[view_entry_frame(stack.entries[level])]);
        stacks[id] = profile_add_stack(profile, row, stack.depth);
    }
    return stacks;
}

struct view_diff view_diff_of(const struct view *before, const struct view *after)
{
    struct profile *profile = profile_create();
    profile->period = after->profile->period;
    profile->duration = after->profile->duration;
    SCOPED(pointer_free) uint32_t *old_stacks = copy_stacks(profile, before);
    SCOPED(pointer_free) uint32_t *new_stacks = copy_stacks(profile, after);

    for (size_t i = 0; i < arrlenu(after->sample_stacks); i++) {
        struct profile_sample sample = after->profile->samples[i];
        sample.stack = new_stacks[after->sample_stacks[i]];
        sample.labels = (struct labels){0};
        profile_add_sample(profile, sample);
    }
    SCOPED(pointer_free)
    double *counts = memory_allocate(interner_count(&profile->stacks), sizeof *counts);
    for (size_t i = 0; i < arrlenu(before->sample_stacks); i++) {
        uint32_t stack = old_stacks[before->sample_stacks[i]];
        counts[stack] += profile_count_of(before->profile, before->profile->samples[i].weight);
        profile_add_sample(profile, (struct profile_sample){.stack = stack});
    }

    struct error unused; /* only options can fail */
    struct view_diff diff = {profile, view_create(profile, &(struct view_options){0}, &unused),
                             NULL};
    diff.view->options = after->options; /* already applied, but headings name them */
    array_each(sample, profile->samples)
        arrput(diff.before, counts[sample->stack]);
    return diff;
}

void view_diff_clear(struct view_diff *diff)
{
    view_destroy(diff->view);
    profile_destroy(diff->profile);
    arrfree(diff->before);
}
