#include "sampler/stack_counts.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/sorted.h"
#include "profile/language.h"
#include "target/live/task.h"

enum { MOST_BLOCKS = 28 };

/* With a lock in every object, nearly each wait would be a sample of its own. */
enum { MOST_LOCKS = 4096 };

struct stack_counts *stack_counts_create(int64_t period)
{
    struct stack_counts *counts = NEW(struct stack_counts);
    counts->profile = profile_create();
    counts->profile->period = period;
    counts->profile->has_queued = task_times_are_counted();
    counts->profile->kernel_lacked_queued = !counts->profile->has_queued;
    counts->block_periods = 1;
    counts->kernel = module_create(-1, "[kernel]");
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        if (language_module(kind))
            counts->languages[kind] = module_create(-1, language_module(kind));
    return counts;
}

void stack_counts_destroy(struct stack_counts *counts)
{
    array_each(source, counts->sources) {
        module_release(source->module);
        perf_map_source_release(source->jit);
    }
    module_release(counts->kernel);
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        if (counts->languages[kind])
            module_release(counts->languages[kind]);
    arrfree(counts->sources);
    id_index_clear(&counts->source_index);
    profile_destroy(counts->profile);
    arrfree(counts->gaps);
    arrfree(counts->locks);
    id_index_clear(&counts->lock_index);
    arrfree(counts->measured);
    arrfree(counts->scratch);
    free(counts);
}

void stack_counts_keep_one_block(struct stack_counts *counts)
{
    counts->block_periods = INT64_MAX / MOST_BLOCKS;
}

void stack_counts_keep_order(struct stack_counts *counts)
{
    counts->profile->timeline.grain = counts->profile->period;
}

static uint32_t add_source(struct stack_counts *counts, struct stack_counts_source source)
{
    struct id_probe probe = id_index_probe(
        &counts->source_index, hash_pair((uintptr_t)source.module, (uintptr_t)source.jit));
    for (uint32_t id; id_index_next(&counts->source_index, &probe, &id);)
        if (counts->sources[id].module == source.module && counts->sources[id].jit == source.jit)
            return id;
    uint32_t id = (uint32_t)arrlenu(counts->sources);
    module_retain(source.module);
    perf_map_source_retain(source.jit);
    arrput(counts->sources, source);
    id_index_insert(&counts->source_index, &probe, id);
    return id;
}

static void push_location(struct stack_counts *counts, struct stack_counts_source source,
                          struct file_address address)
{
    struct profile_location location = {.address = address.value,
                                        .mapping = add_source(counts, source)};
    arrput(counts->scratch, profile_add_location(counts->profile, location));
}

static void push_kernel_frame(struct stack_counts *counts, const char *name)
{
    push_location(counts, (struct stack_counts_source){counts->kernel, CODE_KERNEL, NULL},
                  (struct file_address){profile_add_string(counts->profile, name)});
}

static void push_language_frame(struct stack_counts *counts, enum code_kind kind,
                                const struct language_frame *frame)
{
    struct profile *profile = counts->profile;
    struct profile_function function = {.name = profile_add_string(profile, frame->name),
                                        .file = profile_add_string(profile, frame->file),
                                        .start_line = frame->first_line};
    struct profile_line line = {profile_add_function(profile, function), frame->line};
    struct profile_location location = {
        .mapping =
            add_source(counts, (struct stack_counts_source){counts->languages[kind], kind, NULL}),
        .lines = profile_add_lines(profile, &line, 1)};
    arrput(counts->scratch, profile_add_location(profile, location));
}

struct language_frame stack_counts_language_frame(const struct stack_counts *counts,
                                                  uint32_t location)
{
    const struct profile *profile = counts->profile;
    struct profile_line line = *profile_lines(profile, location).lines;
    const struct profile_function *function = &profile->functions[line.function];
    return (struct language_frame){profile_string(profile, function->name),
                                   profile_string(profile, function->file), line.line,
                                   .first_line = function->start_line};
}

static uint32_t finish_stack(struct stack_counts *counts)
{
    uint32_t stack = profile_add_stack(counts->profile, counts->scratch, arrlenu(counts->scratch));
    array_clear(counts->scratch);
    return stack;
}

uint32_t stack_counts_add_walk(struct stack_counts *counts, const struct address_space *space,
                               const struct walk *walk, const struct kernel_stack *kernel,
                               const struct language_stack *language)
{
    for (size_t i = 0; kernel && i < kernel->depth; i++)
        push_kernel_frame(counts, kernel->names[i]);
    struct code_map code = address_space_code(space);
    size_t next = 0, language_depth = language ? language->depth : 0;
    for (size_t i = 0; i < walk->depth; i++) {
        while (next < language_depth && language->frames[next].position <= i)
            push_language_frame(counts, language->kind, &language->frames[next++]);
        const struct walk_frame *frame = &walk->frames[i];
        const struct code_region *region = &code.regions[frame->region];
        enum code_kind kind = address_space_kind(space, frame->region);
        struct perf_map_source *jit = kind == CODE_JIT ? address_space_jit(space) : NULL;
        struct file_address address = address_in_file(frame->address, region->bias);
        address.value |= frame->is_anywhere ? STACK_COUNTS_ANYWHERE : 0;
        push_location(counts, (struct stack_counts_source){region->module, kind, jit}, address);
    }
    while (next < language_depth)
        push_language_frame(counts, language->kind, &language->frames[next++]);
    return finish_stack(counts);
}

uint32_t stack_counts_adopt_stack(struct stack_counts *counts, const struct stack_counts *other,
                                  uint32_t stack)
{
    struct profile_stack frames = profile_stack(other->profile, stack);
    for (size_t i = 0; i < frames.depth; i++) {
        struct profile_location location = other->profile->locations[frames.locations[i]];
        struct stack_counts_source source = other->sources[location.mapping];
        if (language_name(source.kind)) {
            struct language_frame frame = stack_counts_language_frame(other, frames.locations[i]);
            push_language_frame(counts, source.kind, &frame);
            continue;
        }
        if (source.kind == CODE_KERNEL)
            push_kernel_frame(counts, profile_string(other->profile, (string_id)location.address));
        else
            push_location(counts, source, (struct file_address){location.address});
    }
    return finish_stack(counts);
}

static struct stack_counts_lock locate_lock(struct stack_counts *counts,
                                            const struct address_space *space, uint64_t address)
{
    /* A module's variables follow its code. */
    struct code_map code = address_space_code(space);
    const struct code_region *below = sorted_last_up_to(code.regions, code.count, start, address);
    if (!below || !module_is_writable(below->module, address_in_file(address, below->bias)))
        return (struct stack_counts_lock){.address = address};
    enum code_kind kind = address_space_kind(space, (uint32_t)(below - code.regions));
    return (struct stack_counts_lock){
        address, 0, true,
        add_source(counts, (struct stack_counts_source){below->module, kind, NULL}),
        address_in_file(address, below->bias)};
}

uint32_t stack_counts_add_lock(struct stack_counts *counts, const struct address_space *space,
                               uint64_t address, const char *name)
{
    struct stack_counts_lock lock =
        name ? (struct stack_counts_lock){.name = profile_add_string(counts->profile, name)}
             : locate_lock(counts, space, address);
    struct id_probe probe = id_index_probe(&counts->lock_index,
                                           hash_pair(lock.address + lock.name, lock.in_file.value));
    for (uint32_t id; id_index_next(&counts->lock_index, &probe, &id);) {
        const struct stack_counts_lock *known = &counts->locks[id];
        if (known->address == lock.address && known->name == lock.name &&
            known->source == lock.source && known->in_file.value == lock.in_file.value)
            return id + 1;
    }
    if (!name && !lock.is_in_module && arrlenu(counts->locks) >= MOST_LOCKS)
        return 0;
    id_index_insert(&counts->lock_index, &probe, (uint32_t)arrlenu(counts->locks));
    arrput(counts->locks, lock);
    return (uint32_t)arrlenu(counts->locks);
}

static bool join_block_with_neighbour(void *context, struct profile_sample *sample)
{
    (void)context;
    sample->labels.block = (sample->labels.block + 1) / 2;
    return true;
}

void stack_counts_advance(struct stack_counts *counts, int64_t periods, int64_t lost)
{
    if (counts->profile->timeline.grain && lost > (counts->gaps ? arrlast(counts->gaps).length : 0))
        arrput(counts->gaps, ((struct stack_counts_gap){counts->periods, lost}));
    counts->periods += periods;
    while (counts->periods > MOST_BLOCKS * counts->block_periods) {
        counts->block_periods *= 2;
        profile_rewrite_samples(counts->profile, join_block_with_neighbour, NULL);
    }
}

static uint32_t add_sample(struct stack_counts *counts, struct profile_sample sample)
{
    sample.labels.block =
        (uint32_t)(counts->periods ? (counts->periods - 1) / counts->block_periods + 1 : 1);
    return profile_add_sample(counts->profile, sample);
}

/* One run for each part between two gaps. */
static void place(struct stack_counts *counts, uint32_t sample, int64_t start, int64_t end)
{
    int64_t period = counts->profile->period;
    for (int64_t until; start < end; start = until) {
        const struct stack_counts_gap *gap = array_last_up_to(counts->gaps, after, start);
        size_t next = gap ? (size_t)(gap - counts->gaps) + 1 : 0;
        int64_t lost = gap ? gap->length : 0;
        until = next < arrlenu(counts->gaps) ? MIN(end, counts->gaps[next].after) : end;
        timeline_record(
            &counts->profile->timeline,
            (struct timeline_run){(start + lost) * period, (until + lost) * period, sample});
    }
}

void stack_counts_count(struct stack_counts *counts, struct counted_time time)
{
    struct profile *profile = counts->profile;
    int64_t weight = time.periods * profile->period;
    uint32_t sample = add_sample(
        counts, (struct profile_sample){time.stack, time.labels, time.ticks, (double)weight, 0});
    if (time.labels.state == STATE_QUEUED)
        counts->queued_time += weight;
    if (profile->timeline.grain)
        place(counts, sample, time.start, time.start + time.periods);
}

void stack_counts_count_faults(struct stack_counts *counts, uint32_t stack, struct labels labels,
                               int64_t faults)
{
    add_sample(counts, (struct profile_sample){stack, labels, faults, (double)faults, 0});
}

void stack_counts_finish(struct stack_counts *counts, enum profile_event event)
{
    struct profile *profile = counts->profile;
    profile->event = event;
    if (event == EVENT_FAULTS) {
        profile->period = 0;
        return;
    }
    cpu_calibration_apply(profile, counts->measured);
    double queued = 0;
    array_each(sample, profile->samples)
        queued += sample->labels.state == STATE_QUEUED ? sample->weight : 0;
    array_each(reading, profile->resources) {
        double *value = &reading->values[RESOURCE_QUEUED];
        *value = round(queued * (counts->queued_time
                                     ? *value / (double)counts->queued_time
                                     : (double)reading->time /
                                           (double)MAX(1, arrlast(profile->resources).time)));
    }
}
