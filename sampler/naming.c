#include "sampler/naming.h"

#include "base/array.h"
#include "profile/wait_times.h"
#include "symbolize/name_batch.h"

static uint32_t add_mapping(struct profile *profile, const struct tally_source *source)
{
    struct module_code code = module_code(source->module);
    return profile_add_mapping(
        profile, (struct profile_mapping){
                     .start = code.start.value,
                     .limit = code.end.value,
                     .file_offset = code.file_offset,
                     .path = profile_add_string(profile, module_path(source->module)),
                     .build_id = profile_add_string(profile, module_build_id(source->module)),
                     .kind = source->kind,
                 });
}

/* The addresses of one mapping, and the ids that their locations get in the profile. */
struct request {
    struct profile *profile;
    uint32_t mapping;
    struct file_address *addresses; /* array */
    uint32_t *locations;            /* array, beside it */
};

static void request_clear(struct request *request)
{
    arrfree(request->addresses);
    arrfree(request->locations);
}

static void add_location(void *context, size_t index, const struct named_frame *frames,
                         size_t count)
{
    struct request *request = context;
    struct profile *profile = request->profile;
    SCOPED(array_free) struct profile_line *lines = NULL;
    for (const struct named_frame *frame = frames; frame < frames + count; frame++) {
        struct profile_function function = {
            .name = profile_add_string(profile, frame->name),
            .system_name = profile_add_string(profile, frame->system_name),
            .aliases = profile_add_string(profile, frame->aliases),
            .file = profile_add_string(profile, frame->file),
            .start_line = frame->start_line,
        };
        arrput(lines,
               ((struct profile_line){profile_add_function(profile, function), frame->line}));
    }
    struct profile_location location = {request->addresses[index].value, request->mapping,
                                        profile_add_lines(profile, lines, count)};
    arrput(request->locations, profile_add_location(profile, location));
}

static void name_generated_code(struct request *request, struct jit_origin *origin,
                                const struct debug_search *search)
{
    OWNED(perf_map) *map = jit_origin_read_map(origin, search ? search->warner : NULL);
    for (size_t i = 0; i < arrlenu(request->addresses); i++) {
        const char *name = map ? perf_map_find(map, request->addresses[i].value) : NULL;
        add_location(request, i, &(struct named_frame){.name = name ? name : "[jit]"}, 1);
    }
}

static void name_kernel_code(struct request *request, const struct tally *tally)
{
    array_each(address, request->addresses) {
        string_id name = profile_add_string(
            request->profile, profile_string(tally->counts, (string_id)address->value));
        arrput(request->locations,
               profile_add_named_location(request->profile, request->mapping, name));
    }
}

static int by_module_and_address(const void *left, const void *right, void *context)
{
    const struct profile_location *locations = context;
    const struct profile_location *a = &locations[*(const uint32_t *)left];
    const struct profile_location *b = &locations[*(const uint32_t *)right];
    return a->mapping != b->mapping ? COMPARE(a->mapping, b->mapping)
                                    : COMPARE(a->address, b->address);
}

/* Gives each of the tally's locations its id in the profile. Module by module, so that only one's
 * tables are in memory at a time. */
static uint32_t *name_locations(struct profile *profile, const struct tally *tally,
                                const struct debug_search *search)
{
    struct profile_location *locations = tally->counts->locations;
    size_t count = arrlenu(locations);
    uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(pointer_free) uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_module_and_address, locations);

    for (size_t i = 0; i < count;) {
        size_t first = i;
        const struct tally_source *source = &tally->sources[locations[order[first]].mapping];
        SCOPED(request_clear)
        struct request request = {.profile = profile, .mapping = add_mapping(profile, source)};
        for (; i < count && locations[order[i]].mapping == locations[order[first]].mapping; i++)
            arrput(request.addresses, (struct file_address){locations[order[i]].address});
        if (source->kind == CODE_KERNEL)
            name_kernel_code(&request, tally);
        else if (source->kind == CODE_JIT)
            name_generated_code(&request, source->jit, search);
        else
            name_batch(source->module, search, request.addresses, i - first, add_location,
                       &request);
        array_each(location, request.locations)
            ids[order[first++]] = *location;
    }
    return ids;
}

struct profile *naming_name_tally(const struct tally *tally, const struct debug_search *search)
{
    const struct profile *counts = tally->counts;
    struct profile *profile = profile_create();
    profile->period = counts->period;
    profile->start_time = counts->start_time;
    profile->duration = counts->duration;

    SCOPED(pointer_free) uint32_t *location_ids = name_locations(profile, tally, search);
    SCOPED(pointer_free)
    uint32_t *stack_ids = memory_allocate(interner_count(&counts->stacks), sizeof *stack_ids);
    SCOPED(array_free) uint32_t *locations = NULL;
    array_each(counted, counts->samples) {
        if (!stack_ids[counted->stack]) {
            struct profile_stack stack = profile_stack(counts, counted->stack);
            array_clear(locations);
            for (size_t i = 0; i < stack.depth; i++)
                arrput(locations, location_ids[stack.locations[i]]);
            stack_ids[counted->stack] = profile_add_stack(profile, locations, stack.depth);
        }
        struct profile_sample sample = *counted;
        sample.stack = stack_ids[counted->stack];
        sample.labels.thread =
            profile_add_string(profile, profile_string(counts, counted->labels.thread));
        if (sample.labels.wait == WAIT_FUTEX)
            sample.labels.wait = wait_kind_of_futex(profile, sample.stack);
        profile_add_sample(profile, sample);
    }
    return profile;
}
