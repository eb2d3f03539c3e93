#include "sampler/naming.h"

#include "base/array.h"
#include "profile/futex_function.h"
#include "sampler/naming_request.h"

static void name_kernel_code(struct naming_request *request, const struct stack_counts *counts)
{
    array_each(address, request->addresses) {
        string_id name = profile_add_string(
            request->profile, profile_string(counts->profile, (string_id)address->value));
        arrput(request->locations,
               profile_add_named_location(request->profile, request->mapping, name));
    }
}

/* Gives each counted location its id in the profile. Module by module, so that only one's
 * tables are in memory at a time. */
static uint32_t *name_locations(struct profile *profile, const struct stack_counts *counts,
                                const struct debug_search *search, struct name_cache *cache)
{
    struct profile_location *locations = counts->profile->locations;
    size_t count = arrlenu(locations);
    uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(pointer_free) uint32_t *order = naming_order_locations(counts->profile);

    for (size_t i = 0; i < count;) {
        size_t first = i;
        const struct stack_counts_source *source =
            &counts->sources[locations[order[first]].mapping];
        SCOPED(naming_request_clear)
        struct naming_request request = {
            .profile = profile,
            .mapping = naming_add_mapping(profile, source->module, source->kind)};
        for (; i < count && locations[order[i]].mapping == locations[order[first]].mapping; i++)
            arrput(request.addresses, (struct file_address){locations[order[i]].address});
        if (source->kind == CODE_KERNEL)
            name_kernel_code(&request, counts);
        else if (source->kind == CODE_JIT)
            perf_map_source_name(source->jit, request.addresses, search ? search->warner : NULL,
                                 naming_request_answer, &request);
        else
            name_cache_find(cache, source->module, search, request.addresses, i - first,
                            naming_request_answer, &request);
        array_each(location, request.locations)
            ids[order[first++]] = *location;
    }
    return ids;
}

struct profile *naming_name_counts(const struct stack_counts *counts,
                                   const struct debug_search *search, struct name_cache *cache)
{
    const struct profile *unnamed = counts->profile;
    struct profile *profile = profile_create();
    profile->period = unnamed->period;
    profile->start_time = unnamed->start_time;
    profile->duration = unnamed->duration;

    SCOPED(pointer_free) uint32_t *location_ids = name_locations(profile, counts, search, cache);
    if (cache)
        name_cache_sweep(cache);
    SCOPED(pointer_free)
    uint32_t *stack_ids = memory_allocate(interner_count(&unnamed->stacks), sizeof *stack_ids);
    SCOPED(array_free) uint32_t *locations = NULL;
    array_each(counted, unnamed->samples) {
        if (!stack_ids[counted->stack]) {
            struct profile_stack stack = profile_stack(unnamed, counted->stack);
            array_clear(locations);
            for (size_t i = 0; i < stack.depth; i++)
                arrput(locations, location_ids[stack.locations[i]]);
            stack_ids[counted->stack] = profile_add_stack(profile, locations, stack.depth);
        }
        struct profile_sample sample = *counted;
        sample.stack = stack_ids[counted->stack];
        sample.labels.thread =
            profile_add_string(profile, profile_string(unnamed, counted->labels.thread));
        if (sample.labels.wait == WAIT_FUTEX)
            sample.labels.wait = futex_function_classify_stack(profile, sample.stack);
        profile_add_sample(profile, sample);
    }
    return profile;
}
