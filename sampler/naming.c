#include "sampler/naming.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/regular_file.h"
#include "base/text.h"
#include "profile/wait_times.h"
#include "symbolize/name_batch.h"

static uint32_t add_mapping(struct profile *profile, const struct module *module,
                            enum code_kind kind)
{
    struct module_code code = module_code(module);
    return profile_add_mapping(profile,
                               (struct profile_mapping){
                                   .start = code.start.value,
                                   .limit = code.end.value,
                                   .file_offset = code.file_offset,
                                   .path = profile_add_string(profile, module_path(module)),
                                   .build_id = profile_add_string(profile, module_build_id(module)),
                                   .kind = kind,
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
    OWNED(perf_map) *map =
        jit_origin_read_map(origin, request->addresses, search ? search->warner : NULL);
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

static uint32_t *order_locations(const struct profile *profile)
{
    size_t count = arrlenu(profile->locations);
    uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_module_and_address, profile->locations);
    return order;
}

/* Gives each of the tally's locations its id in the profile. Module by module, so that only one's
 * tables are in memory at a time. */
static uint32_t *name_locations(struct profile *profile, const struct tally *tally,
                                const struct debug_search *search, struct name_cache *cache)
{
    struct profile_location *locations = tally->counts->locations;
    size_t count = arrlenu(locations);
    uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(pointer_free) uint32_t *order = order_locations(tally->counts);

    for (size_t i = 0; i < count;) {
        size_t first = i;
        const struct tally_source *source = &tally->sources[locations[order[first]].mapping];
        SCOPED(request_clear)
        struct request request = {.profile = profile,
                                  .mapping = add_mapping(profile, source->module, source->kind)};
        for (; i < count && locations[order[i]].mapping == locations[order[first]].mapping; i++)
            arrput(request.addresses, (struct file_address){locations[order[i]].address});
        if (source->kind == CODE_KERNEL)
            name_kernel_code(&request, tally);
        else if (source->kind == CODE_JIT)
            name_generated_code(&request, source->jit, search);
        else
            name_cache_find(cache, source->module, search, request.addresses, i - first,
                            add_location, &request);
        array_each(location, request.locations)
            ids[order[first++]] = *location;
    }
    return ids;
}

struct profile *naming_name_tally(const struct tally *tally, const struct debug_search *search,
                                  struct name_cache *cache)
{
    const struct profile *counts = tally->counts;
    struct profile *profile = profile_create();
    profile->period = counts->period;
    profile->start_time = counts->start_time;
    profile->duration = counts->duration;

    SCOPED(pointer_free) uint32_t *location_ids = name_locations(profile, tally, search, cache);
    if (cache)
        name_cache_sweep(cache);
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

enum detail { DETAIL_NONE, DETAIL_OFFSET, DETAIL_NAME, DETAIL_LINE };

static enum detail detail_of(const struct profile *profile, uint32_t location)
{
    struct profile_lines list = profile_lines(profile, location);
    if (!list.count)
        return DETAIL_NONE;
    if (profile_is_unnamed(profile, location))
        return DETAIL_OFFSET;
    return list.count > 1 || list.lines[0].line ? DETAIL_LINE : DETAIL_NAME;
}

/* A mapping of no known kind is another tool's: its addresses are the process's, so only the file
 * itself can place them, and without a build id we must trust its path. NULL if there is no hope.
 */
static struct module *open_saved(const struct profile *profile, struct profile_mapping mapping,
                                 const struct debug_search *search)
{
    const char *path = profile_string(profile, mapping.path);
    const char *build_id = profile_string(profile, mapping.build_id);
    if (mapping.kind != CODE_UNKNOWN)
        return *build_id ? module_create_saved(path, build_id) : NULL;
    if (*path != '/')
        return NULL;
    struct module *module = *build_id ? module_create_saved(path, build_id)
                                      : module_create(regular_file_open(AT_FDCWD, path), path);
    if (module_is_readable(module))
        return module;
    warner_say(search->warner, "%s is missing or another build, so its code gets no new names",
               path);
    module_release(module);
    return NULL;
}

/* `wanted` is an array of locations in one mapping. Sets `ids` for those that improve. */
static void improve_mapping(struct profile *profile, const uint32_t *wanted, uint32_t *ids,
                            const struct debug_search *search)
{
    SCOPED(request_clear)
    struct request request = {.profile = profile, .mapping = profile->locations[*wanted].mapping};
    struct profile_mapping mapping = profile->mappings[request.mapping];
    struct module *module = open_saved(profile, mapping, search);
    if (!module)
        return;
    struct load_bias bias = {0};
    if (mapping.kind == CODE_UNKNOWN) {
        bias =
            module_bias(module, mapping.start, mapping.limit - mapping.start, mapping.file_offset);
        bool is_library = strstr(text_base_name(module_path(module)), ".so");
        request.mapping = add_mapping(profile, module, is_library ? CODE_LIBRARY : CODE_PROGRAM);
    }
    array_each(location, wanted)
        arrput(request.addresses, address_in_file(profile->locations[*location].address, bias));
    name_batch(module, search, request.addresses, arrlenu(wanted), add_location, &request);
    module_release(module);
    for (size_t i = 0; i < arrlenu(request.locations); i++)
        if (detail_of(profile, request.locations[i]) > detail_of(profile, wanted[i]))
            ids[wanted[i]] = request.locations[i];
}

static bool replace_stack(void *stack_ids, struct profile_sample *sample)
{
    sample->stack = ((const uint32_t *)stack_ids)[sample->stack];
    return true;
}

void naming_improve(struct profile *profile, const struct debug_search *search)
{
    enum detail enough = search->directories || search->debuginfod ? DETAIL_LINE : DETAIL_OFFSET;
    size_t count = arrlenu(profile->locations);
    SCOPED(pointer_free) uint32_t *order = order_locations(profile);
    SCOPED(pointer_free) uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(array_free) uint32_t *wanted = NULL;
    bool has_changed = false;
    for (size_t i = 0; i < count;) {
        uint32_t mapping = profile->locations[order[i]].mapping;
        array_clear(wanted);
        for (; i < count && profile->locations[order[i]].mapping == mapping; i++) {
            ids[order[i]] = order[i];
            if (detail_of(profile, order[i]) < enough)
                arrput(wanted, order[i]);
        }
        if (arrlenu(wanted))
            improve_mapping(profile, wanted, ids, search);
        array_each(location, wanted)
            has_changed |= ids[*location] != *location;
    }
    if (!has_changed)
        return;
    SCOPED(array_free) uint32_t *stack_ids = profile_copy_stacks(profile, profile, ids);
    profile_rewrite_samples(profile, replace_stack, stack_ids);
}
