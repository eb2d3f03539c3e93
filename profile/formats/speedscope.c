#include "profile/formats/speedscope.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/json.h"
#include "profile/formats/ordered_export.h"
#include "profile/time_order.h"

/* Bytes of a frame's number in a stack, and of a run's weight and the gap before it. */
enum { FRAME_SIZE = 6, RUN_SIZE = 32 };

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
static void write_stack(FILE *stream, struct view_stack stack, bool is_first)
{
    fputs(is_first ? "\n[" : ",\n[", stream);
    for (size_t level = 0; level < stack.depth; level++)
        fprintf(stream, "%s%" PRIu32, level ? "," : "", view_entry_frame(stack.entries[level]));
    fputc(']', stream);
}

static const char *unit_name(const struct profile *profile)
{
    if (profile->period || profile->unit.kind == UNIT_NANOSECONDS)
        return "nanoseconds";
    return profile->unit.kind == UNIT_BYTES ? "bytes" : "none";
}

static void begin_profile(FILE *stream, const struct view *view, const char *name, double total)
{
    json_auto_t *string = json_clean_string(name);
    fputs("{\"type\":\"sampled\",\"name\":", stream);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
    fprintf(stream, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%.17g,\n\"samples\":[",
            unit_name(view->profile), total);
}

static void end_profile(FILE *stream, const double *weights, size_t count)
{
    fputs("],\n\"weights\":[", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%.17g", i ? "," : "", weights[i]);
    fputs("]}", stream);
}

static const char *title_of(const struct profile *profile)
{
    return profile->command ? profile_string(profile, profile->command) : "stacktap";
}

static void write_totals(FILE *stream, const struct view *view)
{
    const struct profile *profile = view->profile;
    size_t stacks = interner_count(&view->stacks);
    SCOPED(pointer_free) double *weights = memory_allocate(stacks, sizeof *weights);
    double total = 0;
    for (size_t i = 0; i < arrlenu(profile->samples); i++) {
        weights[view->sample_stacks[i]] += profile->samples[i].weight;
        total += profile->samples[i].weight;
    }
    /* The format has no field for what is measured, and few units. */
    SCOPED(pointer_free) char *name = memory_copy_text(title_of(profile));
    if (profile->unit.kind)
        memory_append(&name, " (%s)", unit_describe(&profile->unit).text);
    begin_profile(stream, view, name, total);
    for (uint32_t id = 0; id < stacks; id++)
        write_stack(stream, view_stack(view, id), id == 0);
    end_profile(stream, weights, stacks);
    fputc(']', stream);
}

static size_t measure(const struct ordered_export *export, size_t position)
{
    return RUN_SIZE + FRAME_SIZE * ordered_export_stack(export, position).depth;
}

/* A gap is an empty stack, which speedscope draws as idle. Gives the thread's time on a CPU. */
static int64_t write_thread(FILE *stream, const struct ordered_export *export, size_t first,
                            size_t end)
{
    const struct labels *labels = ordered_export_labels(export, end - 1);
    SCOPED(pointer_free)
    char *name =
        memory_format("%s (%d)", profile_string(export->view->source, labels->thread), labels->tid);
    begin_profile(stream, export->view, name, (double)export->runs[end - 1].end);
    SCOPED(array_free) double *weights = NULL;
    int64_t time = 0, running = 0;
    for (size_t position = first; position < end; position++) {
        const struct timeline_run *run = &export->runs[position];
        if (run->start > time) {
            write_stack(stream, (struct view_stack){0}, !weights);
            arrput(weights, (double)(run->start - time));
        }
        write_stack(stream, ordered_export_stack(export, position), !weights);
        arrput(weights, (double)(run->end - run->start));
        if (ordered_export_labels(export, position)->state == STATE_RUNNING)
            running += run->end - run->start;
        time = run->end;
    }
    end_profile(stream, weights, arrlenu(weights));
    return running;
}

/* speedscope shows one thread at a time, so it starts with the busiest. */
static void write_threads(FILE *stream, const struct ordered_export *export)
{
    const struct profile *profile = export->view->source;
    size_t busiest = 0;
    int64_t most = 0;
    for (size_t first = 0, end, index = 0; first < arrlenu(export->runs); first = end, index++) {
        end = time_order_thread_end(profile, export->runs, first);
        fputs(first ? ",\n" : "", stream);
        int64_t running = write_thread(stream, export, first, end);
        if (running > most) {
            most = running;
            busiest = index;
        }
    }
    json_auto_t *title = json_clean_string(title_of(profile));
    fprintf(stream, "],\n\"activeProfileIndex\":%zu,\"name\":", busiest);
    json_dumpf(title, stream, JSON_ENCODE_ANY);
}

void speedscope_write(FILE *stream, const struct view *view, const struct warner *warner)
{
    SCOPED(ordered_export_clear) struct ordered_export export = {0};
    if (time_order_is_kept(view->source))
        export = ordered_export_fit(view, measure, warner);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"stacktap@" STACKTAP_VERSION "\",\n\"shared\":{\"frames\":[",
          stream);
    write_frames(stream, view);
    fputs("]},\n\"profiles\":[", stream);
    if (arrlenu(export.runs))
        write_threads(stream, &export);
    else
        write_totals(stream, view);
    fputs("}\n", stream);
}
