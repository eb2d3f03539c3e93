#include "profile/formats/text_stack.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/formats/text_lines.h"

static enum code_kind kind_of(const char *path)
{
    const char *name = text_base_name(path);
    if (text_starts_with(name, "jitted-") || text_starts_with(path, "[JIT]") ||
        text_starts_with(path, "[anon") || strcmp(path, "//anon") == 0 ||
        (text_starts_with(name, "perf-") && text_ends_with(name, ".map")))
        return CODE_JIT;
    if (text_starts_with(path, "[vdso") || strcmp(path, "[vsyscall]") == 0 ||
        text_ends_with(name, ".so") || strstr(name, ".so."))
        return CODE_LIBRARY;
    if (strcmp(path, "[heap]") == 0 || text_starts_with(path, "[stack"))
        return CODE_UNKNOWN;
    if (*path == '[' || text_starts_with(name, "vmlinux") || text_ends_with(name, ".ko") ||
        strstr(name, ".ko."))
        return CODE_KERNEL;
    return CODE_PROGRAM;
}

uint32_t text_stack_add_module(struct profile *profile, const char *path)
{
    if (!*path)
        return 0;
    struct profile_mapping mapping = {.path = profile_add_string(profile, path),
                                      .kind = kind_of(path)};
    return profile_add_mapping(profile, mapping);
}

string_id text_stack_add_unnamed(struct profile *profile, const char *module)
{
    SCOPED(pointer_free)
    char *name = memory_format("[%s]", *module ? text_base_name(module) : "unknown");
    return profile_add_string(profile, name);
}

uint32_t text_stack_add(struct profile *profile, const struct text_frame *frames)
{
    SCOPED(array_free) uint32_t *locations = NULL;
    SCOPED(array_free) struct profile_line *lines = NULL;
    array_each(frame, frames) {
        struct profile_function function = {.name = frame->name, .file = frame->file};
        arrput(lines,
               ((struct profile_line){profile_add_function(profile, function), frame->line}));
        if (frame->is_inlined && frame != &arrlast(frames))
            continue;
        struct profile_location location = {
            .mapping = frame->mapping, .lines = profile_add_lines(profile, lines, arrlenu(lines))};
        arrput(locations, profile_add_location(profile, location));
        array_clear(lines);
    }
    return profile_add_stack(profile, locations, arrlenu(locations));
}
