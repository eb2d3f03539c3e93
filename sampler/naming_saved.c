/* naming_improve() of naming.h. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "sampler/naming.h"
#include "sampler/naming_request.h"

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
    struct module *module =
        *build_id ? module_create_saved(path, build_id) : module_create_by_path(path, path);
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
    SCOPED(naming_request_clear)
    struct naming_request request = {.profile = profile,
                                     .mapping = profile->locations[*wanted].mapping};
    struct profile_mapping mapping = profile->mappings[request.mapping];
    struct module *module = open_saved(profile, mapping, search);
    if (!module)
        return;
    struct load_bias bias = {0};
    if (mapping.kind == CODE_UNKNOWN) {
        bias =
            module_bias(module, mapping.start, mapping.limit - mapping.start, mapping.file_offset);
        bool is_library = strstr(text_base_name(module_path(module)), ".so");
        request.mapping =
            naming_add_mapping(profile, module, is_library ? CODE_LIBRARY : CODE_PROGRAM);
    }
    array_each(location, wanted)
        arrput(request.addresses, address_in_file(profile->locations[*location].address, bias));
    name_batch(module, search, request.addresses, arrlenu(wanted), naming_request_answer, &request);
    module_release(module);
    for (size_t i = 0; i < arrlenu(request.locations); i++)
        if (detail_of(profile, request.locations[i]) > detail_of(profile, wanted[i]))
            ids[wanted[i]] = request.locations[i];
}

struct new_stacks {
    struct profile *profile;
    const uint32_t *ids;
};

static bool replace_stack(void *context, struct profile_sample *sample)
{
    const struct new_stacks *stacks = context;
    struct profile_blame blame = stacks->profile->blames[sample->labels.blame];
    blame.stack = stacks->ids[blame.stack];
    sample->stack = stacks->ids[sample->stack];
    sample->labels.blame = profile_add_blame(stacks->profile, blame);
    return true;
}

void naming_improve(struct profile *profile, const struct debug_search *search)
{
    enum detail enough = search->directories || search->debuginfod ? DETAIL_LINE : DETAIL_OFFSET;
    size_t count = arrlenu(profile->locations);
    SCOPED(pointer_free) uint32_t *order = naming_order_locations(profile);
    SCOPED(pointer_free) uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(array_free) uint32_t *wanted = NULL;
    bool has_changed = false;
    for (size_t i = 0; i < count;) {
        uint32_t mapping = profile->locations[order[i]].mapping;
        array_clear(wanted);
        for (; i < count && profile->locations[order[i]].mapping == mapping; i++) {
            ids[order[i]] = order[i];
            if (profile->locations[order[i]].address && detail_of(profile, order[i]) < enough)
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
    profile_rewrite_samples(profile, replace_stack, &(struct new_stacks){profile, stack_ids});
}
