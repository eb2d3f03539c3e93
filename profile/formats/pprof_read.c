#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_tables.h"
#include "profile/view.h"

/* Over all distinct stacks, with inlined calls spelled out. */
enum { FRAME_LIMIT_MILLIONS = 100, LONGEST_NUMBER = 32 };

struct reader {
    struct pprof_tables tables;
    struct pprof_content *content;
    bool adds_samples; /* to the profile, as they come: a big file may repeat them */
    size_t weight_column, count_column;
    bool has_counts;
    double scale;            /* from a value to a weight */
    enum thread_state state; /* of samples that don't say */
    uint32_t *stack;         /* array: the one being read */
    size_t frames;
};

static void reader_clear(struct reader *reader)
{
    pprof_tables_clear(&reader->tables);
    arrfree(reader->stack);
}

struct value_type {
    const char *name;
    int64_t nanoseconds; /* in its unit; 0 if that is no time */
};

static bool read_type(const struct reader *reader, const Pprof__ValueType *entry,
                      struct value_type *type, struct error *error)
{
    static const struct value_type units[] = {{"nanoseconds", 1},
                                              {"microseconds", MICROSECOND},
                                              {"milliseconds", MILLISECOND},
                                              {"seconds", SECOND}};
    const struct pprof_tables *tables = &reader->tables;
    string_id name = 0, unit = 0;
    if (entry && (!pprof_tables_string(tables, entry->type_text, &name, error) ||
                  !pprof_tables_string(tables, entry->unit_text, &unit, error)))
        return false;
    *type = (struct value_type){profile_string(tables->profile, name), 0};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(profile_string(tables->profile, unit), units[i].name) == 0)
            type->nanoseconds = units[i].nanoseconds;
    return true;
}

/* As in pprof, the values that count are of the default type, or else of the last. */
static bool choose_columns(struct reader *reader, struct error *error)
{
    const Pprof__Profile *file = reader->tables.file;
    if (!file->n_sample_types)
        return error_set(error, "it is cut short or damaged: it has no sample types");
    reader->weight_column = file->n_sample_types - 1;
    for (size_t i = 0; i < file->n_sample_types; i++) {
        struct value_type type;
        if (!read_type(reader, file->sample_types[i], &type, error))
            return false;
        if (file->default_type_text && file->sample_types[i]->type_text == file->default_type_text)
            reader->weight_column = i;
        if (strcmp(type.name, "samples") == 0) {
            reader->count_column = i;
            reader->has_counts = true;
        }
    }
    return true;
}

static bool read_heading(struct reader *reader, struct error *error)
{
    const Pprof__Profile *file = reader->tables.file;
    struct pprof_content *content = reader->content;
    struct value_type value, period;
    if (!choose_columns(reader, error) ||
        !read_type(reader, file->sample_types[reader->weight_column], &value, error) ||
        !read_type(reader, file->period_type, &period, error))
        return false;
    bool counts_ticks = reader->has_counts && reader->count_column == reader->weight_column;
    if (file->period < 0 || file->time_nanos < 0 || file->duration_nanos < 0 ||
        __builtin_mul_overflow(file->period,
                               value.nanoseconds || counts_ticks ? period.nanoseconds : 0,
                               &content->period))
        return error_set(error, "it is damaged: its period, time or duration is out of range");
    content->start_time = file->time_nanos;
    content->duration = file->duration_nanos;
    content->command = reader->tables.command;
    reader->scale =
        !content->period ? 1 : (double)(counts_ticks ? content->period : value.nanoseconds);
    reader->has_counts &= content->period || counts_ticks;
    if (content->period && strcmp(period.name, "cpu") == 0)
        reader->state = STATE_RUNNING;
    return true;
}

/* The value of an enum, up to `last`, that `name_of` calls `text`. A later release may know more.
 */
#define VALUE_NAMED(text, name_of, last, otherwise)               \
    ({                                                            \
        int value_ = (last);                                      \
        while (value_ >= 0 && strcmp(text, name_of(value_)) != 0) \
            value_--;                                             \
        value_ < 0 ? (otherwise) : value_;                        \
    })

static int32_t id_number(int64_t number)
{
    return number > 0 && number <= INT32_MAX ? (int32_t)number : 0;
}

static void read_own_label(const char *key, const char *text, int64_t number,
                           struct profile_sample *sample)
{
    struct labels *labels = &sample->labels;
    if (strcmp(key, "block") == 0)
        labels->block = (uint32_t)id_number(number);
    else if (strcmp(key, "state") == 0)
        labels->state = VALUE_NAMED(text, thread_state_name, STATE_WAITING, STATE_UNKNOWN);
    else if (strcmp(key, "walk_end") == 0)
        labels->walk_end = VALUE_NAMED(text, walk_end_name, WALK_END_COUNT - 1, WALK_NO_RULE);
    else if (strcmp(key, "wait") == 0)
        labels->wait = VALUE_NAMED(text, wait_kind_name, WAIT_KIND_COUNT - 1, WAIT_UNKNOWN);
    else if (strcmp(key, "weight") == 0)
        sample->weight = strnlen(text, LONGEST_NUMBER) < LONGEST_NUMBER ? strtod(text, NULL) : NAN;
}

static bool read_label(const struct pprof_tables *tables, const Pprof__Label *label,
                       struct profile_sample *sample, struct error *error)
{
    string_id key_id, text;
    if (!pprof_tables_string(tables, label->key_text, &key_id, error) ||
        !pprof_tables_string(tables, label->value_text, &text, error))
        return false;
    const char *key = profile_string(tables->profile, key_id);
    if (strcmp(key, "pid") == 0)
        sample->labels.pid = id_number(label->number);
    else if (strcmp(key, "tid") == 0)
        sample->labels.tid = id_number(label->number);
    else if (strcmp(key, "thread") == 0)
        sample->labels.thread = text;
    else if (tables->is_ours)
        read_own_label(key, profile_string(tables->profile, text), label->number, sample);
    return true;
}

static bool is_cut_marker(const struct profile *profile, uint32_t location)
{
    struct profile_lines list = profile_lines(profile, location);
    return list.count == 1 &&
           strcmp(profile_string(profile, profile->functions[list.lines[0].function].name),
                  VIEW_TRUNCATED_NAME) == 0;
}

static bool read_stack(struct reader *reader, const Pprof__Sample *entry,
                       struct profile_sample *sample, struct error *error)
{
    struct profile *profile = reader->tables.profile;
    size_t depth = entry->n_location_ids, frames = 0, known = interner_count(&profile->stacks);
    arrsetlen(reader->stack, depth);
    for (size_t i = 0; i < depth; i++) {
        if (!pprof_tables_location(&reader->tables, entry->location_ids[i], &reader->stack[i],
                                   error))
            return false;
        frames += MAX(profile_lines(profile, reader->stack[i]).count, 1);
    }
    if (reader->tables.is_ours && depth && (depth == 1 || walk_end_is_cut(sample->labels.walk_end)))
        depth -= is_cut_marker(profile, reader->stack[depth - 1]);
    sample->stack = profile_add_stack(profile, reader->stack, depth);
    reader->frames += sample->stack == known ? frames : 0;
    return reader->frames <= (size_t)FRAME_LIMIT_MILLIONS * 1000000 ||
           error_set(error, "its stacks have over %d million frames, which is the limit",
                     FRAME_LIMIT_MILLIONS);
}

static bool read_sample(void *context, const Pprof__Sample *entry, struct error *error)
{
    struct reader *reader = context;
    struct profile *profile = reader->tables.profile;
    if (entry->n_values != reader->tables.file->n_sample_types)
        return error_set(error, "it is damaged: a sample has %zu values for %zu types",
                         entry->n_values, reader->tables.file->n_sample_types);
    int64_t value = entry->values[reader->weight_column], period = reader->content->period;
    struct profile_sample sample = {
        .labels.state = reader->state,
        .count = reader->has_counts ? entry->values[reader->count_column] : value,
        .weight = (double)value * reader->scale,
    };
    if (!reader->has_counts && period)
        sample.count = llround(fmin(sample.weight / (double)period, 0x1p62));
    for (size_t i = 0; i < entry->n_labels; i++)
        if (!read_label(&reader->tables, entry->labels[i], &sample, error))
            return false;
    if (sample.count < 0 || sample.weight < 0)
        return error_set(error, "it has negative values, as a difference of two profiles does; "
                                "give those two to 'stacktap diff'");
    if (!(sample.weight < 1e30))
        return error_set(error, "it is damaged: a sample's weight is out of range");
    if (!read_stack(reader, entry, &sample, error))
        return false;
    if (sample.weight > 0 && reader->adds_samples)
        profile_add_sample(profile, sample);
    else if (sample.weight > 0)
        arrput(reader->content->samples, sample);
    return true;
}

static bool read_file(const char *bytes, size_t size, struct profile *profile,
                      struct pprof_content *content, bool adds_samples, struct error *error)
{
    SCOPED(pprof_free_tables) Pprof__Profile *file = pprof_decode_tables(bytes, size, error);
    SCOPED(reader_clear)
    struct reader reader = {.tables = {.file = file, .profile = profile},
                            .content = content,
                            .adds_samples = adds_samples};
    return file && pprof_tables_load(&reader.tables, error) && read_heading(&reader, error) &&
           pprof_decode_samples(bytes, size, read_sample, &reader, error);
}

bool pprof_read_content(const char *bytes, size_t size, struct profile *profile,
                        struct pprof_content *content, struct error *error)
{
    array_clear(content->samples);
    return read_file(bytes, size, profile, content, false, error);
}

bool pprof_read(const char *bytes, size_t size, struct profile *profile, struct error *error)
{
    struct pprof_content content = {0};
    if (!read_file(bytes, size, profile, &content, true, error))
        return false;
    profile->period = content.period;
    profile->start_time = content.start_time;
    profile->duration = content.duration;
    profile->command = content.command;
    return true;
}
