#include "sampler/naming.h"

#include "base/array.h"
#include "base/text.h"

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

uint32_t naming_add_lines(struct profile *profile, struct namer *namer, struct file_address address)
{
    const struct named_frame *frames;
    size_t count = namer_find(namer, address, &frames);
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
    return profile_add_lines(profile, lines, count);
}

/* Where one source's names come from. The kernel's are in the tally already. */
struct names {
    struct namer *namer;
    struct perf_map *perf_map;
};

static void names_close(struct names *names)
{
    namer_destroy(names->namer);
    perf_map_release(&names->perf_map);
}

static struct names names_open(const struct tally_source *source, const struct debug_search *search)
{
    const struct warner *warner = search ? search->warner : NULL;
    if (source->kind == CODE_KERNEL)
        return (struct names){0};
    if (source->kind == CODE_JIT)
        return (struct names){.perf_map = jit_origin_read_map(source->jit, warner)};
    if (!module_was_overwritten(source->module))
        return (struct names){.namer = namer_create(source->module, search)};

    SCOPED(pointer_free) char *path = text_clean(module_path(source->module));
    warner_say(warner,
               "%s was written over during the run, so its names are lost; replace a "
               "library with mv or install, not cp",
               path);
    struct module *unread = module_create(-1, module_path(source->module));
    struct names names = {.namer = namer_create(unread, NULL)};
    module_release(unread);
    return names;
}

static uint32_t add_bare_name(struct profile *profile, const char *name)
{
    struct profile_function function = {.name = profile_add_string(profile, name)};
    struct profile_line line = {profile_add_function(profile, function), 0};
    return profile_add_lines(profile, &line, 1);
}

static uint32_t name_location(struct profile *profile, const struct tally *tally,
                              const struct names *names, uint32_t mapping, uint64_t address)
{
    struct profile_location location = {address, mapping, 0};
    if (names->namer) {
        location.lines = naming_add_lines(profile, names->namer, (struct file_address){address});
    } else if (profile->mappings[mapping].kind == CODE_JIT) {
        const char *name = names->perf_map ? perf_map_find(names->perf_map, address) : NULL;
        location.lines = add_bare_name(profile, name ? name : "[jit]");
    } else {
        location.address = 0;
        location.lines = add_bare_name(profile, profile_string(tally->counts, (string_id)address));
    }
    return profile_add_location(profile, location);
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
        uint32_t source = locations[order[i]].mapping;
        uint32_t mapping = add_mapping(profile, &tally->sources[source]);
        SCOPED(names_close) struct names names = names_open(&tally->sources[source], search);
        for (; i < count && locations[order[i]].mapping == source; i++)
            ids[order[i]] =
                name_location(profile, tally, &names, mapping, locations[order[i]].address);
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
        profile_add_sample(profile, sample);
    }
    return profile;
}
