#include "inspect/dump_frames.h"

#include "base/array.h"

struct dump_frames dump_frames_open(struct dump *dump, const struct profile *profile)
{
    return (struct dump_frames){
        dump, profile, memory_allocate(arrlenu(profile->locations), sizeof(struct dump_frame *))};
}

void dump_frames_close(struct dump_frames *frames)
{
    for (size_t i = 0; i < arrlenu(frames->profile->locations); i++)
        arrfree(frames->converted[i]);
    free(frames->converted);
}

static struct dump_frame *convert(const struct dump_frames *frames, uint32_t location)
{
    const struct profile *profile = frames->profile;
    const struct profile_mapping *mapping =
        &profile->mappings[profile->locations[location].mapping];
    struct profile_lines lines = profile_lines(profile, location);
    struct dump_frame *converted = NULL;
    for (size_t i = 0; i < lines.count; i++) {
        const struct profile_function *function = &profile->functions[lines.lines[i].function];
        struct dump_frame frame = {
            .function = dump_text(frames->dump, "%s", profile_string(profile, function->name)),
            .module = dump_text(frames->dump, "%s", profile_string(profile, mapping->path)),
            .file = function->file
                        ? dump_text(frames->dump, "%s", profile_string(profile, function->file))
                        : NULL,
            .line = lines.lines[i].line,
            .kind = mapping->kind,
            .is_inlined = i + 1 < lines.count,
            .is_unnamed = !function->system_name &&
                          (mapping->kind == CODE_PROGRAM || mapping->kind == CODE_LIBRARY),
        };
        arrput(converted, frame);
    }
    return converted;
}

struct dump_frame *dump_frames_of_stack(struct dump_frames *frames, uint32_t stack,
                                        const struct walk *walk)
{
    struct profile_stack locations = profile_stack(frames->profile, stack);
    size_t kernel_depth = locations.depth - walk->depth;
    struct dump_frame *all = NULL;
    for (size_t i = 0; i < locations.depth; i++) {
        struct dump_frame **converted = &frames->converted[locations.locations[i]];
        if (!*converted)
            *converted = convert(frames, locations.locations[i]);
        const struct walk_frame *walked = i < kernel_depth ? NULL : &walk->frames[i - kernel_depth];
        array_each(frame, *converted) {
            frame->address = walked ? walked->address + walked->is_caller : 0;
            arrput(all, *frame);
        }
    }
    return all;
}
