#include "report/dump/goroutine_json.h"

#include <inttypes.h>

#include "base/array.h"
#include "report/dump/goroutine_places.h"

/* Where the goroutines go. No string can hold it, since a string's quotes are escaped. */
static const char list_start[] = "\"goroutines\": [";

/* With the stream's own small buffer, writing would take longer than reading the goroutines. */
enum { WRITE_SIZE = 256 << 10 };

static json_t *frame_json(const struct dump_frame *frame)
{
    if (!frame)
        return json_null();
    return json_pack("{ssss?soss?sosbsbs[]ss}", "function", frame->function, "module",
                     frame->module, "address", json_sprintf("0x%" PRIx64, frame->address), "file",
                     frame->file, "line", frame->line ? json_integer(frame->line) : json_null(),
                     "inlined", frame->is_inlined, "kernel", false, "arguments", "language", "go");
}

static json_t *place_json(const struct goroutine_place *place)
{
    static const char *const standings[] = {[GOROUTINES_STUCK_AT_LOCK] = "blocked",
                                            [GOROUTINES_PILED_UP] = "pile_up",
                                            [GOROUTINES_CONTENDING] = "contention",
                                            [GOROUTINES_ORDINARY] = "ordinary"};
    return json_pack("{sIssssso}", "count", (json_int_t)place->count, "wait",
                     goroutine_wait_name(place->group->wait), "standing",
                     standings[place->standing], "frame", frame_json(place->frame));
}

static void add_keys(json_t *processes, const struct dump *dump)
{
    array_each(process, dump->processes)
        if (process->goroutines)
            json_object_update_new(json_array_get(processes, (size_t)(process - dump->processes)),
                                   json_pack("{ss?ss?s[]s[]}", "go_version",
                                             process->goroutines->version, "goroutine_problem",
                                             process->goroutines->problem, "goroutine_places",
                                             "goroutines"));
    SCOPED(array_free) struct goroutine_place *places = goroutine_places_find(dump);
    array_each(place, places) {
        json_t *process = json_array_get(processes, (size_t)(place->process - dump->processes));
        json_array_append_new(json_object_get(process, "goroutine_places"), place_json(place));
    }
}

/* Only one frame at a time is a Jansson value, since a stack may be very deep. */
static void write_value(FILE *stream, json_t *value)
{
    json_dumpf(value, stream, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

/* The keys that all members of a group share, and the closing brace. The caller frees it. */
static char *shared_text(const struct goroutine_group *group, size_t number, size_t *size)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, size);
    if (!stream)
        memory_exhausted();
    fprintf(stream, "\"group\":%zu,\"state\":", number);
    write_value(stream, json_string(group->state));
    fprintf(stream, ",\"wait\":\"%s\",\"runtime\":%s,\"complete\":%s,\"frames\":[",
            goroutine_wait_name(group->wait), group->is_runtime ? "true" : "false",
            group->walk_end == WALK_ROOT ? "true" : "false");
    array_each(frame, group->frames) {
        fputs(frame == group->frames ? "" : ",", stream);
        write_value(stream, frame_json(frame));
    }
    fputs("],\"created_by\":", stream);
    write_value(stream, frame_json(group->created_by));
    fputc('}', stream);
    if (fclose(stream) != 0)
        memory_exhausted();
    return text;
}

static void append(char **array, const char *text, size_t size)
{
    memcpy(arraddnptr(*array, size), text, size);
}

static void write_list(FILE *stream, const struct goroutines *goroutines)
{
    SCOPED(array_free)
    const struct goroutine_group **groups = goroutine_places_order_groups(goroutines);
    SCOPED(array_free) char *pending = NULL;
    const char *separator = "";
    array_each(group, groups) {
        size_t size;
        SCOPED(pointer_free) char *shared = shared_text(*group, (size_t)(group - groups), &size);
        array_each(member, (*group)->members) {
            char parent[24] = "null", own[96];
            if (member->parent)
                snprintf(parent, sizeof parent, "%" PRIu64, member->parent);
            snprintf(own, sizeof own, "%s\n        {\"id\":%" PRIu64 ",\"parent\":%s,", separator,
                     member->id, parent);
            append(&pending, own, strlen(own));
            append(&pending, shared, size);
            separator = ",";
            if (arrlenu(pending) >= WRITE_SIZE) {
                fwrite(pending, 1, arrlenu(pending), stream);
                array_clear(pending);
            }
        }
    }
    if (pending) {
        fwrite(pending, 1, arrlenu(pending), stream);
        fputs("\n      ", stream);
    }
}

static bool has_go_process(const struct dump *dump)
{
    array_each(process, dump->processes)
        if (process->goroutines)
            return true;
    return false;
}

void goroutine_json_write_report(FILE *stream, json_t *report, size_t flags,
                                 const struct dump *dump)
{
    if (!has_go_process(dump)) {
        json_dumpf(report, stream, flags);
        return;
    }
    add_keys(json_object_get(report, "processes"), dump);
    SCOPED(pointer_free) char *text = json_dumps(report, flags);
    if (!text)
        memory_exhausted();
    const char *rest = text;
    array_each(process, dump->processes) {
        const char *list = process->goroutines ? strstr(rest, list_start) : NULL;
        if (!list)
            continue;
        list += strlen(list_start);
        fwrite(rest, 1, (size_t)(list - rest), stream);
        write_list(stream, process->goroutines);
        rest = list;
    }
    fputs(rest, stream);
}
