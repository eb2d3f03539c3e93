#include "sampler/naming_request.h"

#include "base/array.h"
#include "base/sorted_indices.h"

void naming_request_clear(struct naming_request *request)
{
    arrfree(request->addresses);
    arrfree(request->locations);
}

void naming_request_answer(void *context, size_t index, const struct named_frame *frames,
                           size_t count)
{
    struct naming_request *request = context;
    struct profile *profile = request->profile;
    SCOPED(array_free) struct profile_line *lines = NULL;
    size_t first = request->wants_only_functions && count ? count - 1 : 0;
    for (const struct named_frame *frame = frames + first; frame < frames + count; frame++) {
        struct profile_function function = {
            .name = profile_add_string(profile, frame->name),
            .system_name = profile_add_string(profile, frame->system_name),
            .aliases = profile_add_string(profile, frame->aliases),
            .file = profile_add_string(profile, frame->file),
            .start_line = frame->start_line,
        };
        arrput(lines, ((struct profile_line){profile_add_function(profile, function),
                                             request->wants_only_functions ? 0 : frame->line}));
    }
    struct profile_location location = {
        request->wants_only_functions ? 0 : request->addresses[index].value, request->mapping,
        profile_add_lines(profile, lines, arrlenu(lines))};
    arrput(request->locations, profile_add_location(profile, location));
}

uint32_t naming_add_mapping(struct profile *profile, const struct module *module,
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
                                   .was_unopened = module_is_rebuilt(module),
                               });
}

static int by_mapping_and_address(const void *left, const void *right)
{
    const struct profile_location *a = left, *b = right;
    return COMPARE(a->mapping, b->mapping) ?: COMPARE(a->address, b->address);
}

uint32_t *naming_order_locations(const struct profile *profile)
{
    return SORTED_INDICES_OF_ARRAY(profile->locations, by_mapping_and_address);
}
