#include "profile/view_diff.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"

struct overlay {
    struct view_diff diff;
    bool keeps_labels, keeps_queued;
};

static string_id copy_string(struct profile *profile, const struct view *view, string_id id)
{
    return profile_add_string(profile, profile_string(view->profile, id));
}

/* Its function has the frame's whole name, and its mapping no kind, so that a view of it
 * gives that name again. */
static uint32_t copy_frame(struct profile *profile, const struct view *view,
                           const struct view_frame *frame)
{
    const struct profile *from = view->profile;
    struct profile_function function = {.name = profile_add_string(profile, frame->name)};
    struct profile_mapping mapping = {
        .path = copy_string(profile, view, from->mappings[view_frame_mapping(view, frame)].path)};
    if (frame->role == FRAME_CODE && frame->function != VIEW_NO_FUNCTION) {
        function.file = copy_string(profile, view, from->functions[frame->function].file);
        function.start_line = view_frame_line(view, frame);
    }
    struct profile_line line = {profile_add_function(profile, function), 0};
    return profile_add_location(
        profile, (struct profile_location){.mapping = profile_add_mapping(profile, mapping),
                                           .lines = profile_add_lines(profile, &line, 1)});
}

/* An array: for each of the view's stacks, the stack of `profile` that has the same functions. */
static uint32_t *copy_stacks(struct profile *profile, const struct view *view)
{
    SCOPED(pointer_free)
    uint32_t *locations = memory_allocate(arrlenu(view->frames), sizeof *locations);
    for (size_t i = 0; i < arrlenu(view->frames); i++)
        locations[i] = copy_frame(profile, view, &view->frames[i]);

    uint32_t *stacks = NULL;
    SCOPED(array_free) uint32_t *row = NULL;
    for (uint32_t id = 0; id < interner_count(&view->stacks); id++) {
        struct view_stack stack = view_stack(view, id);
        array_clear(row);
        /* A group's frame is made again from the sample's label. */
        for (size_t level = stack.depth;
             level-- > 0 && view_frame_at(view, stack, level)->role != FRAME_GROUP;)
            arrput(row, locations[view_entry_frame(stack.entries[level])]);
        arrput(stacks, profile_add_stack(profile, row, arrlenu(row)));
    }
    return stacks;
}

static struct labels copy_labels(const struct overlay *overlay, const struct view *view,
                                 const struct labels *labels, uint32_t stack)
{
    struct profile *profile = overlay->diff.profile;
    string_id process = copy_string(profile, view, labels->process);
    if (!overlay->keeps_labels)
        return (struct labels){.process = process};
    struct labels copy = {.thread = copy_string(profile, view, labels->thread),
                          .process = process,
                          .state = labels->state,
                          .wait = labels->wait};
    if (copy.state == STATE_QUEUED && !overlay->keeps_queued)
        copy.state = STATE_RUNNING;
    if (view->options.mode == VIEW_BLAME) {
        const struct profile_blame *blame = &view->profile->blames[labels->blame];
        copy.blame = profile_add_blame(profile, (struct profile_blame){.stack = stack,
                                                                       .thread = copy.thread,
                                                                       .state = blame->state,
                                                                       .wait = blame->wait});
    }
    return copy;
}

static double sample_count(const struct profile *profile)
{
    double weight = 0;
    array_each(sample, profile->samples)
        weight += sample->weight;
    return profile_count_of(profile, weight);
}

/* Adds a run's samples with no weight, and their scaled counts to `counts`, an array beside them.
 */
static void add_run(struct overlay *overlay, const struct view *run, double scale, double **counts)
{
    OWNED(view) *split = view_split_namesakes(run);
    const struct view *view = split ? split : run;
    SCOPED(array_free) uint32_t *stacks = copy_stacks(overlay->diff.profile, view);
    for (size_t i = 0; stacks && i < arrlenu(view->sample_stacks); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct profile_sample copy = {.stack = stacks[view->sample_stacks[i]]};
        copy.labels = copy_labels(overlay, view, &sample->labels, copy.stack);
        uint32_t place = profile_add_sample(overlay->diff.profile, copy);
        while (arrlenu(*counts) <= place)
            arrput(*counts, 0);
        (*counts)[place] += scale * profile_count_of(view->profile, sample->weight);
    }
}

/* Gives an array of counts, beside the samples that there are so far. */
static double *add_side(struct overlay *overlay, struct view_runs side)
{
    double total = 0, runs = 0, *counts = NULL;
    for (size_t run = 0; run < side.count; run++) {
        double count = sample_count(side.views[run]->profile);
        total += count;
        runs += count > 0;
    }
    for (size_t run = 0; run < side.count; run++) {
        double own = sample_count(side.views[run]->profile);
        add_run(overlay, side.views[run], own > 0 ? total / (double)side.count / runs / own : 0,
                &counts);
    }
    while (arrlenu(counts) < arrlenu(overlay->diff.profile->samples))
        arrput(counts, 0);
    return counts;
}

static void check_labels(struct overlay *overlay, struct view_runs side)
{
    for (size_t run = 0; run < side.count; run++) {
        const struct profile *profile = side.views[run]->profile;
        overlay->keeps_labels &= !view_lacks_labels(profile);
        overlay->keeps_queued &= !profile_counts_queued_as_running(profile);
    }
}

struct view_diff view_diff_of_runs(struct view_runs before, struct view_runs after)
{
    struct profile *profile = profile_create();
    struct overlay overlay = {{.profile = profile}, true, true};
    const struct view *first = after.views[0];
    profile->period = first->profile->period;
    profile->event = first->profile->event;
    profile->unit = first->profile->unit;
    for (size_t run = 0; run < after.count; run++)
        profile->duration += after.views[run]->profile->duration / (int64_t)after.count;
    check_labels(&overlay, before);
    check_labels(&overlay, after);

    SCOPED(array_free) double *counts = add_side(&overlay, after);
    overlay.diff.before = add_side(&overlay, before);
    array_each(count, counts) {
        struct profile_sample *sample = &profile->samples[count - counts];
        sample->count = llround(fmin(*count, 0x1p62));
        sample->weight = *count * (double)MAX(profile->period, 1);
    }
    struct error unused; /* the runs have served these options */
    overlay.diff.view = view_create(profile, &first->options, &unused);
    return overlay.diff;
}

void view_diff_clear(struct view_diff *diff)
{
    view_destroy(diff->view);
    profile_destroy(diff->profile);
    arrfree(diff->before);
}
