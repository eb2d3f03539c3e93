#include "profile/formats/trace_event.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "profile/formats/ordered_export.h"
#include "profile/time_order.h"

/* Bytes of an event, without its name, and of a state's name, without its lock's. */
enum { EVENT_SIZE = 100, STATE_SIZE = 32 };

/* Readers need a slice before those inside it, so its end is found first. */
struct slice {
    size_t first, last; /* positions of runs */
    size_t level;       /* in their stacks; the state's slice is at their depth */
};

static bool is_off_cpu(const struct labels *labels)
{
    return labels->state == STATE_QUEUED || labels->state == STATE_WAITING;
}

static const char *lock_of(const struct ordered_export *export, const struct labels *labels)
{
    const struct profile *profile = export->view->source;
    return profile_string(profile, profile->blames[labels->blame].lock);
}

static size_t level_count(const struct ordered_export *export, size_t position)
{
    return ordered_export_stack(export, position).depth +
           is_off_cpu(ordered_export_labels(export, position));
}

/* How many of the run's slices go on from the run before it. */
static size_t shared_levels(const struct ordered_export *export, size_t position)
{
    if (position == 0 || export->runs[position - 1].end != export->runs[position].start)
        return 0;
    const struct labels *old = ordered_export_labels(export, position - 1),
                        *new = ordered_export_labels(export, position);
    if (old->pid != new->pid || old->tid != new->tid)
        return 0;
    struct view_stack before = ordered_export_stack(export, position - 1),
                      stack = ordered_export_stack(export, position);
    size_t level = 0;
    while (level < MIN(before.depth, stack.depth) &&
           view_entry_frame(before.entries[level]) == view_entry_frame(stack.entries[level]))
        level++;
    if (level < before.depth || level < stack.depth || !is_off_cpu(new))
        return level;
    bool is_same_lock = lock_of(export, old) == lock_of(export, new);
    return level + (is_same_lock && old->state == new->state && old->wait == new->wait);
}

/* A clean text has no control characters, so only these two are escaped. */
static size_t escaped_size(const char *clean)
{
    size_t size = 0;
    for (; *clean; clean++)
        size += 1 + (*clean == '"' || *clean == '\\');
    return size;
}

static size_t measure(const struct ordered_export *export, size_t position)
{
    struct view_stack stack = ordered_export_stack(export, position);
    const char *lock = lock_of(export, ordered_export_labels(export, position));
    size_t size = stack.depth, levels = level_count(export, position);
    for (size_t level = shared_levels(export, position); level < levels; level++)
        size += EVENT_SIZE + (level < stack.depth
                                  ? escaped_size(view_frame_at(export->view, stack, level)->name)
                                  : STATE_SIZE + strlen(lock));
    return size;
}

/* An array of the slices of one thread's runs, each before those inside it. */
static struct slice *find_slices(const struct ordered_export *export, size_t first, size_t end)
{
    struct slice *slices = NULL;
    SCOPED(array_free) size_t *open = NULL; /* by level: positions in `slices` */
    for (size_t position = first; position < end; position++) {
        size_t shared = shared_levels(export, position);
        arrsetlen(open, shared);
        array_each(id, open)
            slices[*id].last = position;
        for (size_t level = shared, count = level_count(export, position); level < count; level++) {
            arrput(open, arrlenu(slices));
            arrput(slices, ((struct slice){position, position, level}));
        }
    }
    return slices;
}

static void write_text(FILE *stream, const char *text)
{
    json_auto_t *string = json_clean_string(text);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
}

static char *state_name(const struct ordered_export *export, const struct labels *labels)
{
    const char *lock = lock_of(export, labels);
    return memory_format("[%s%s%s%s%s]", thread_state_name(labels->state), labels->wait ? ": " : "",
                         labels->wait ? wait_kind_name(labels->wait) : "", *lock ? " " : "", lock);
}

/* Whole microseconds, since readers add `ts` and `dur`, and rounding there would break the nesting.
 */
static void write_slice(FILE *stream, const struct ordered_export *export,
                        const struct slice *slice)
{
    const struct labels *labels = ordered_export_labels(export, slice->first);
    struct view_stack stack = ordered_export_stack(export, slice->first);
    int64_t origin = export->view->source->timeline.origin;
    int64_t start = (origin + export->runs[slice->first].start) / MICROSECOND;
    int64_t end = (origin + export->runs[slice->last].end) / MICROSECOND;
    if (start == end)
        return;
    SCOPED(pointer_free)
    char *state = slice->level == stack.depth ? state_name(export, labels) : NULL;
    fprintf(stream,
            ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64 ",\"dur\":%" PRId64
            ",\"cat\":\"%s\",\"name\":",
            labels->pid, labels->tid, start, end - start, state ? "state" : "frame");
    write_text(stream, state ? state : view_frame_at(export->view, stack, slice->level)->name);
    fputc('}', stream);
}

static void write_name(FILE *stream, const char *kind, const struct labels *labels,
                       const char *name)
{
    fprintf(stream, "{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",\"args\":{\"name\":",
            labels->pid, labels->tid, kind);
    write_text(stream, name);
    fputs("}}", stream);
}

/* The command describes only one process. Among several, each goes by its main thread's last name,
 * or else by its first thread's. */
static string_id process_name(const struct ordered_export *export, size_t first)
{
    size_t end = first, count = arrlenu(export->runs);
    const struct labels *named = ordered_export_labels(export, first);
    for (; end < count && ordered_export_labels(export, end)->pid == named->pid; end++)
        if (ordered_export_labels(export, end)->tid == named->pid)
            named = ordered_export_labels(export, end);
    string_id command = export->view->source->command;
    return first == 0 && end == count && command ? command : named->thread;
}

void trace_event_write(FILE *stream, const struct view *view, const struct warner *warner)
{
    const struct profile *profile = view->source;
    SCOPED(ordered_export_clear)
    struct ordered_export export = ordered_export_fit(view, measure, warner);
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", stream);
    for (size_t first = 0, end; first < arrlenu(export.runs); first = end) {
        end = time_order_thread_end(profile, export.runs, first);
        const struct labels *labels = ordered_export_labels(&export, end - 1);
        fputs(first ? ",\n" : "\n", stream);
        if (first == 0 || ordered_export_labels(&export, first - 1)->pid != labels->pid) {
            write_name(stream, "process", labels,
                       profile_string(profile, process_name(&export, first)));
            fputs(",\n", stream);
        }
        write_name(stream, "thread", labels, profile_string(profile, labels->thread));
        SCOPED(array_free) struct slice *slices = find_slices(&export, first, end);
        array_each(slice, slices)
            write_slice(stream, &export, slice);
    }
    fputs("\n]}\n", stream);
}
