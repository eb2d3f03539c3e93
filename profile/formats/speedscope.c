#include "profile/formats/speedscope.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/json.h"

static void write_frames(FILE *stream, const struct view *view)
{
    array_each(frame, view->frames) {
        json_auto_t *entry = json_pack("{ss}", "name", frame->name);
        bool has_function = frame->role == FRAME_CODE && frame->function != VIEW_NO_FUNCTION;
        const struct profile_function *function =
            has_function ? &view->profile->functions[frame->function] : NULL;
        if (function && function->file)
            json_object_set_new(entry, "file",
                                json_clean_string(profile_string(view->profile, function->file)));
        if (function && function->file && function->start_line)
            json_object_set_new(entry, "line", json_integer(function->start_line));
        fputs(frame == view->frames ? "\n" : ",\n", stream);
        json_dumpf(entry, stream, JSON_COMPACT);
    }
}

/* The stacks are streamed: as one JSON value, a million of them would take gigabytes. */
static void write_stacks(FILE *stream, const struct view *view)
{
    for (uint32_t id = 0; id < interner_count(&view->stacks); id++) {
        struct view_stack stack = view_stack(view, id);
        fputs(id ? ",\n[" : "\n[", stream);
        for (size_t level = 0; level < stack.depth; level++)
            fprintf(stream, "%s%" PRIu32, level ? "," : "", view_entry_frame(stack.entries[level]));
        fputc(']', stream);
    }
}

void speedscope_write(FILE *stream, const struct view *view)
{
    const struct profile *profile = view->profile;
    size_t stacks = interner_count(&view->stacks);
    SCOPED(pointer_free) double *weights = memory_allocate(stacks, sizeof *weights);
    double total = 0;
    for (size_t i = 0; i < arrlenu(profile->samples); i++) {
        weights[view->sample_stacks[i]] += profile->samples[i].weight;
        total += profile->samples[i].weight;
    }
    json_auto_t *name = profile->command
                            ? json_clean_string(profile_string(profile, profile->command))
                            : json_string("stacktap");

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"stacktap@" STACKTAP_VERSION "\",\n\"shared\":{\"frames\":[",
          stream);
    write_frames(stream, view);
    fputs("]},\n\"profiles\":[{\"type\":\"sampled\",\"name\":", stream);
    json_dumpf(name, stream, JSON_ENCODE_ANY);
    fprintf(stream, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%.17g,\n\"samples\":[",
            profile->period ? "nanoseconds" : "none", total);
    write_stacks(stream, view);
    fputs("],\n\"weights\":[", stream);
    for (size_t id = 0; id < stacks; id++)
        fprintf(stream, "%s%.17g", id ? "," : "", weights[id]);
    fputs("]}]}\n", stream);
}
