#include "profile/merge.h"

#include <sys/param.h>

#include "base/array.h"

/* Tables that give each entry of `from` its id in `into`. */
struct copy {
    struct profile *into;
    const struct profile *from;
    uint32_t *strings, *mappings, *functions, *locations;
    uint32_t *stacks; /* array */
};

static void copy_clear(struct copy *copy)
{
    free(copy->strings);
    free(copy->mappings);
    free(copy->functions);
    free(copy->locations);
    arrfree(copy->stacks);
}

static string_id copy_string(struct copy *copy, string_id id)
{
    if (id && !copy->strings[id])
        copy->strings[id] = profile_add_string(copy->into, profile_string(copy->from, id));
    return copy->strings[id];
}

static void copy_mappings_and_functions(struct copy *copy)
{
    array_each(original, copy->from->mappings) {
        struct profile_mapping mapping = *original;
        mapping.path = copy_string(copy, mapping.path);
        mapping.build_id = copy_string(copy, mapping.build_id);
        copy->mappings[original - copy->from->mappings] = profile_add_mapping(copy->into, mapping);
    }
    array_each(original, copy->from->functions) {
        struct profile_function function = *original;
        function.name = copy_string(copy, function.name);
        function.system_name = copy_string(copy, function.system_name);
        function.aliases = copy_string(copy, function.aliases);
        function.file = copy_string(copy, function.file);
        copy->functions[original - copy->from->functions] =
            profile_add_function(copy->into, function);
    }
}

static void copy_locations(struct copy *copy)
{
    SCOPED(array_free) struct profile_line *lines = NULL;
    for (uint32_t id = 0; id < arrlenu(copy->from->locations); id++) {
        struct profile_lines list = profile_lines(copy->from, id);
        array_clear(lines);
        for (const struct profile_line *line = list.lines; line < list.lines + list.count; line++)
            arrput(lines, ((struct profile_line){copy->functions[line->function], line->line}));
        struct profile_location location = copy->from->locations[id];
        location.mapping = copy->mappings[location.mapping];
        location.lines = profile_add_lines(copy->into, lines, list.count);
        copy->locations[id] = profile_add_location(copy->into, location);
    }
}

static void copy_samples(struct profile *into, const struct profile *from)
{
    SCOPED(copy_clear)
    struct copy copy = {
        .into = into,
        .from = from,
        .strings = memory_allocate(interner_count(&from->strings), sizeof(uint32_t)),
        .mappings = memory_allocate(arrlenu(from->mappings), sizeof(uint32_t)),
        .functions = memory_allocate(arrlenu(from->functions), sizeof(uint32_t)),
        .locations = memory_allocate(arrlenu(from->locations), sizeof(uint32_t)),
    };
    copy_mappings_and_functions(&copy);
    copy_locations(&copy);
    copy.stacks = profile_copy_stacks(into, from, copy.locations);
    SCOPED(pointer_free) uint32_t *blames = memory_allocate(arrlenu(from->blames), sizeof *blames);
    array_each(original, from->blames) {
        struct profile_blame blame = *original;
        blame.lock = copy_string(&copy, blame.lock);
        blame.stack = copy.stacks[blame.stack];
        blame.thread = copy_string(&copy, blame.thread);
        blames[original - from->blames] = profile_add_blame(into, blame);
    }
    array_each(original, from->samples) {
        struct profile_sample sample = *original;
        sample.stack = copy.stacks[sample.stack];
        sample.labels.thread = copy_string(&copy, sample.labels.thread);
        sample.labels.process = copy_string(&copy, sample.labels.process);
        sample.labels.blame = blames[sample.labels.blame];
        if (into->period && !from->period)
            sample.weight *= (double)into->period;
        profile_add_sample(into, sample);
    }
}

static void join(struct merge *merge, struct profile *into, const struct profile *from)
{
    copy_samples(into, from);
    timeline_clear(&into->timeline);
    resources_join(&into->resources, from->resources);
    into->has_queued |= from->has_queued;
    into->kernel_lacked_queued |= from->kernel_lacked_queued;
    into->lacks_states |= from->lacks_states;
    into->lacks_stacks |= from->lacks_stacks;
    if (from->period)
        into->period = MIN(into->period, from->period);
    if (!into->start_time || (from->start_time && from->start_time < into->start_time))
        into->start_time = from->start_time;
    if (!into->duration || !from->duration ||
        __builtin_add_overflow(into->duration, from->duration, &into->duration))
        into->duration = 0;
    string_id command = profile_add_string(into, profile_string(from, from->command));
    merge->commands_differ |= command && into->command && command != into->command;
    if (command)
        into->command = command;
}

/* This leaves the index of samples stale, so it is only for a profile that is about to be copied.
 */
static void shift_blocks(struct profile *profile, uint32_t after)
{
    uint32_t first = UINT32_MAX;
    array_each(sample, profile->samples)
        if (sample->labels.block)
            first = MIN(first, sample->labels.block);
    array_each(sample, profile->samples)
        if (sample->labels.block)
            sample->labels.block += after + 1 - first;
}

void merge_add(struct merge *merge, struct profile *profile)
{
    struct profile **sum = profile->period ? &merge->timed : &merge->bare;
    if (*sum)
        shift_blocks(profile, merge->last_block);
    array_each(sample, profile->samples)
        merge->last_block = MAX(merge->last_block, sample->labels.block);
    if (!*sum) {
        *sum = profile;
        return;
    }
    join(merge, *sum, profile);
    profile_destroy(profile);
}

struct profile *merge_finish(struct merge *merge)
{
    if (merge->timed && merge->bare && unit_is_thread_time(&merge->bare->unit))
        profile_adopt_period(merge->bare, merge->timed->period);
    if (merge->timed && merge->bare)
        join(merge, merge->timed, merge->bare);
    struct profile *result = merge->timed  ? TAKE(merge->timed)
                             : merge->bare ? TAKE(merge->bare)
                                           : profile_create();
    if (merge->commands_differ)
        result->command = 0;
    merge_clear(merge);
    return result;
}

void merge_clear(struct merge *merge)
{
    profile_release(&merge->timed);
    profile_release(&merge->bare);
    *merge = (struct merge){0};
}
