#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_sample.h"
#include "profile/formats/pprof_series.h"
#include "profile/view.h"

/* Over all distinct stacks, with inlined calls spelled out. */
enum { FRAME_LIMIT_MILLIONS = 100 };

enum { BATCH_FRAMES = 4096, SNIFFED_SIZE = 256, MOST_LISTED_TYPES = 16 };

struct reader {
    struct pprof_tables tables;
    struct pprof_content *content;
    const char *wanted_type; /* NULL for the default */
    bool adds_samples;       /* to the profile, as they come: a big file may repeat them */
    struct pprof_decoder decoder;
    bool has_counts;
    double scale;            /* from a value to a weight */
    enum thread_state state; /* of samples that don't say */
    size_t frames;
    uint32_t *holders; /* array, by their numbers less one: blames that have no lock */
    bool has_timeline;
    struct pprof_positions positions;
};

static void reader_clear(struct reader *reader)
{
    pprof_tables_clear(&reader->tables);
    pprof_decoder_clear(&reader->decoder);
    arrfree(reader->holders);
    arrfree(reader->positions.samples);
}

struct value_type {
    const char *name;
    int64_t nanoseconds; /* in its unit; 0 if that is no time */
    uint64_t name_position;
    struct unit unit;
    double scale; /* to that unit */
};

static bool read_type(struct reader *reader, struct span message, struct value_type *type,
                      struct error *error)
{
    struct pprof_tables *tables = &reader->tables;
    uint64_t entry[TYPE_FIELDS] = {0};
    string_id name, unit;
    if (!wire_read_numbers(message, entry, TYPE_FIELDS))
        return pprof_fail_tables(error);
    if (!pprof_tables_string(tables, entry[TYPE_NAME], &name, error) ||
        !pprof_tables_string(tables, entry[TYPE_UNIT], &unit, error))
        return false;
    *type = (struct value_type){.name = profile_string(tables->profile, name),
                                .name_position = entry[TYPE_NAME]};
    type->unit = unit_create(type->name, profile_string(tables->profile, unit), &type->scale);
    if (type->unit.kind == UNIT_NANOSECONDS)
        type->nanoseconds = (int64_t)type->scale;
    return true;
}

/* As in pprof, the values that count are of the default type, or else of the last. */
static bool choose_columns(struct reader *reader, struct error *error)
{
    const struct span *types = reader->tables.file.entries[FILE_TYPE];
    uint64_t default_type = reader->tables.file.numbers[FILE_DEFAULT_TYPE];
    if (!types)
        return error_set(error, "it is cut short or damaged: it has no sample types");
    reader->decoder.weight_column = arrlenu(types) - 1;
    const char *wanted = reader->wanted_type;
    bool is_found = false;
    SCOPED(pointer_free) char *names = NULL;
    for (size_t i = 0; i < arrlenu(types); i++) {
        struct value_type type;
        if (!read_type(reader, types[i], &type, error))
            return false;
        if (wanted ? strcmp(type.name, wanted) == 0
                   : default_type && type.name_position == default_type) {
            reader->decoder.weight_column = i;
            is_found = true;
        }
        if (wanted && i < MOST_LISTED_TYPES)
            memory_append(&names, "%s%.64s", i ? ", " : "", type.name);
        if (strcmp(type.name, "samples") == 0) {
            reader->decoder.count_column = i;
            reader->has_counts = true;
        }
    }
    return !wanted || is_found ||
           error_set(error, "it has no sample type '%s'; it has %s", wanted, names);
}

static bool read_heading(struct reader *reader, struct error *error)
{
    const struct pprof_file *file = &reader->tables.file;
    const struct span *period_types = file->entries[FILE_PERIOD_TYPE];
    struct pprof_content *content = reader->content;
    struct value_type value, period;
    if (!choose_columns(reader, error) ||
        !read_type(reader, file->entries[FILE_TYPE][reader->decoder.weight_column], &value,
                   error) ||
        !read_type(reader, period_types ? arrlast(period_types) : (struct span){0}, &period, error))
        return false;
    bool counts_ticks =
        reader->has_counts && reader->decoder.count_column == reader->decoder.weight_column;
    if (file->numbers[FILE_PERIOD] > INT64_MAX || file->numbers[FILE_TIME] > INT64_MAX ||
        file->numbers[FILE_DURATION] > INT64_MAX ||
        __builtin_mul_overflow((int64_t)file->numbers[FILE_PERIOD],
                               value.nanoseconds || counts_ticks ? period.nanoseconds : 0,
                               &content->period))
        return error_set(error, "it is damaged: its period, time or duration is out of range");
    content->start_time = (int64_t)file->numbers[FILE_TIME];
    content->duration = (int64_t)file->numbers[FILE_DURATION];
    content->command = reader->tables.command;
    content->has_queued = reader->tables.has_queued && !reader->tables.lacks_queued;
    content->event =
        reader->tables.is_ours && !content->period && strcmp(value.name, PPROF_FAULTS_TYPE) == 0
            ? EVENT_FAULTS
            : EVENT_TIME;
    bool has_unit = !content->period && content->event != EVENT_FAULTS;
    content->unit = has_unit ? value.unit : (struct unit){0};
    reader->scale = content->period && counts_ticks ? (double)content->period : value.scale;
    reader->has_counts &= content->period || counts_ticks || content->event == EVENT_FAULTS;
    if (strcmp(content->period ? period.name : value.name, "cpu") == 0)
        reader->state = STATE_RUNNING;
    return true;
}

static bool is_cut_marker(const struct profile *profile, uint32_t location)
{
    struct profile_lines list = profile_lines(profile, location);
    return list.count == 1 &&
           strcmp(profile_string(profile, profile->functions[list.lines[0].function].name),
                  VIEW_TRUNCATED_NAME) == 0;
}

static struct interned stack_of(const struct reader *reader, const struct pprof_sample *raw)
{
    size_t depth = raw->depth;
    if (!depth)
        return (struct interned){"", 0};
    const uint32_t *locations = reader->decoder.locations + raw->first;
    if (reader->tables.is_ours && (depth == 1 || walk_end_is_cut(raw->labels.walk_end)))
        depth -= is_cut_marker(reader->tables.profile, locations[depth - 1]);
    return (struct interned){locations, depth * sizeof *locations};
}

static bool add_stack(struct reader *reader, struct interned stack, uint32_t *id,
                      struct error *error)
{
    struct profile *profile = reader->tables.profile;
    const uint32_t *locations = stack.bytes;
    size_t depth = stack.size / sizeof *locations, known = interner_count(&profile->stacks);
    *id = profile_add_stack(profile, locations, depth);
    for (size_t i = 0; *id == known && i < depth; i++)
        reader->frames += MAX(profile_lines(profile, locations[i]).count, 1);
    return reader->frames <= (size_t)FRAME_LIMIT_MILLIONS * 1000000 ||
           error_set(error, "its stacks have over %d million frames, which is the limit",
                     FRAME_LIMIT_MILLIONS);
}

static void add_holder(struct reader *reader, const struct profile_sample *sample)
{
    const struct labels *labels = &sample->labels;
    struct profile_blame holder = {
        0, sample->stack, labels->thread, labels->state, labels->walk_end, labels->wait};
    arrput(reader->holders, holder.state ? profile_add_blame(reader->tables.profile, holder) : 0);
}

/* The holder is unknown if another tool has dropped its sample. */
static uint32_t blame_of(const struct reader *reader, struct pprof_lock_labels locking)
{
    struct profile *profile = reader->tables.profile;
    bool is_known = locking.held_by && locking.held_by <= arrlenu(reader->holders);
    struct profile_blame blame =
        profile->blames[is_known ? reader->holders[locking.held_by - 1] : 0];
    blame.lock = locking.lock;
    return profile_add_blame(profile, blame);
}

static bool add_sample(struct reader *reader, const struct pprof_sample *raw, struct interned stack,
                       struct error *error)
{
    struct profile_sample sample = {
        .labels = raw->labels,
        .count = reader->has_counts ? raw->count : raw->value,
        .weight = (double)raw->value * reader->scale,
    };
    int64_t period = reader->content->period;
    if (!reader->has_counts && period)
        sample.count = llround(fmin(sample.weight / (double)period, 0x1p62));
    if (raw->has_weight)
        sample.weight = raw->weight;
    if (sample.count < 0 || sample.weight < 0)
        return error_set(error, "it has negative values, as a difference of two profiles does; "
                                "give those two to 'stacktap diff'");
    if (!(sample.weight < 1e30))
        return error_set(error, "it is damaged: a sample's weight is out of range");
    if (!add_stack(reader, stack, &sample.stack, error))
        return false;
    if (raw->locking.holder == arrlenu(reader->holders) + 1)
        add_holder(reader, &sample);
    if (!(sample.weight > 0))
        return true;
    if (raw->locking.lock)
        sample.labels.blame = blame_of(reader, raw->locking);
    if (!reader->adds_samples) {
        arrput(reader->content->samples, sample);
        return true;
    }
    uint32_t id = profile_add_sample(reader->tables.profile, sample);
    if (reader->has_timeline)
        pprof_positions_add(&reader->positions, id, &sample);
    return true;
}

/* Reads the next few samples of `rest`, whose fields are known to be whole. */
static bool read_batch(struct reader *reader, struct span *rest, struct error *error)
{
    struct pprof_sample samples[INTERNER_BATCH];
    struct interned stacks[INTERNER_BATCH];
    size_t count = 0;
    array_clear(reader->decoder.locations);
    for (struct wire_field field; count < INTERNER_BATCH &&
                                  arrlenu(reader->decoder.locations) < BATCH_FRAMES &&
                                  wire_take_field(rest, &field);) {
        if (field.id != FILE_SAMPLE)
            continue;
        samples[count] = (struct pprof_sample){.labels.state = reader->state};
        if (!pprof_decode_sample(&reader->decoder, field.bytes, &samples[count++], error))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        stacks[i] = stack_of(reader, &samples[i]);
    interner_prefetch(&reader->tables.profile->stacks, stacks, count);
    for (size_t i = 0; i < count; i++)
        if (!add_sample(reader, &samples[i], stacks[i], error))
            return false;
    return true;
}

static bool read_file(const char *bytes, size_t size, const char *type, struct profile *profile,
                      struct pprof_content *content, bool adds_samples, struct error *error)
{
    SCOPED(reader_clear)
    struct reader reader = {.tables.profile = profile,
                            .content = content,
                            .wanted_type = type,
                            .adds_samples = adds_samples};
    if (!pprof_tables_load(&reader.tables, bytes, size, error) || !read_heading(&reader, error))
        return false;
    reader.decoder.tables = &reader.tables;
    const char *resources = reader.tables.resources, *timeline = reader.tables.timeline;
    reader.has_timeline =
        adds_samples && timeline && *timeline && content->period && content->duration;
    for (struct span rest = reader.tables.file.samples; rest.start != rest.end;)
        if (!read_batch(&reader, &rest, error))
            return false;
    profile->kernel_lacked_queued |= reader.tables.lacks_queued;
    profile->lacks_states |= reader.tables.lacks_states;
    profile->lacks_stacks |= reader.tables.lacks_stacks;
    arrfree(content->resources);
    return (!resources || !*resources ||
            pprof_series_read_resources(resources, &content->resources, error)) &&
           (!reader.has_timeline ||
            pprof_series_read_timeline(timeline, &reader.positions, &profile->timeline, error));
}

bool pprof_read_content(const char *bytes, size_t size, struct profile *profile,
                        struct pprof_content *content, struct error *error)
{
    array_clear(content->samples);
    return read_file(bytes, size, NULL, profile, content, false, error);
}

bool pprof_read(const char *bytes, size_t size, struct profile *profile, struct error *error)
{
    return pprof_read_type(bytes, size, NULL, profile, error);
}

bool pprof_read_type(const char *bytes, size_t size, const char *type, struct profile *profile,
                     struct error *error)
{
    struct pprof_content content = {0};
    bool is_read = read_file(bytes, size, type, profile, &content, true, error);
    profile->resources = content.resources;
    if (!is_read)
        return false;
    profile->event = content.event;
    profile->unit = content.unit;
    profile->has_queued = content.has_queued;
    profile->period = content.period;
    profile->start_time = content.start_time;
    profile->duration = content.duration;
    profile->command = content.command;
    return true;
}

static bool starts_with_folded_line(const char *bytes, size_t size)
{
    const char *end = memchr(bytes + 1, '\n', size - 1);
    end = end ? end : bytes + size;
    end -= end[-1] == '\r';
    const char *count = end;
    while (count > bytes && (isdigit((unsigned char)count[-1]) || count[-1] == '.'))
        count--;
    return count < end && count > bytes && count[-1] == ' ';
}

/* The format has no magic number. It starts with a field's key, and soon has bytes that are rare in
 * text. */
bool pprof_recognises(const char *bytes, size_t size)
{
    static const char keys[] = "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60\x68\x6a\x70";
    if (!size || !memchr(keys, bytes[0], sizeof keys - 1) || starts_with_folded_line(bytes, size))
        return false;
    for (size_t i = 0; i < MIN(size, SNIFFED_SIZE); i++)
        if ((unsigned char)bytes[i] < '\t')
            return true;
    return false;
}
