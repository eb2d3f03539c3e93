#include "profile/call_helpers.h"

#include "base/array.h"
#include "base/text.h"

static bool is_in_helper(const struct profile *profile, uint32_t location)
{
    struct profile_lines lines = profile_lines(profile, location);
    if (!lines.count || !profile->mappings[profile->locations[location].mapping].build_id)
        return false;
    const char *name =
        profile_string(profile, profile->functions[lines.lines[lines.count - 1].function].name);
    return text_starts_with(name, "__syscall_cancel") ||
           strcmp(name, "__internal_syscall_cancel") == 0;
}

bool *call_helpers_find(const struct profile *profile)
{
    bool *is_helper = NULL;
    size_t count = arrlenu(profile->locations);
    for (uint32_t id = 0; id < count; id++) {
        if (!is_in_helper(profile, id))
            continue;
        if (!is_helper)
            memset(arraddnptr(is_helper, count), 0, count);
        is_helper[id] = true;
    }
    return is_helper;
}

struct profile_stack call_helpers_remove(const struct profile *profile, const bool *is_helper,
                                         struct profile_stack stack, uint32_t **scratch)
{
    if (!is_helper)
        return stack;
    array_clear(*scratch); /* which keeps its room, so `stack` does not move */
    for (const uint32_t *id = stack.locations, *end = id + stack.depth; id < end; id++)
        if (!is_helper[*id] || id + 1 == end ||
            profile->locations[id[1]].mapping != profile->locations[*id].mapping)
            arrput(*scratch, *id);
    return (struct profile_stack){*scratch, arrlenu(*scratch)};
}
