#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/formats/input_stream.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof.pb-c.h"
#include "profile/formats/pprof_series.h"
#include "profile/time_order.h"
#include "profile/view.h"

/* Numbers a table's entries from 1, in order of first use. */
struct numbering {
    uint32_t *ids;  /* by position in the profile; 0 if unused so far */
    uint32_t *used; /* array of positions */
};

/* Concatenated protobuf messages parse as one, so the file is written an entry at a time. */
struct writer {
    ProtobufCBuffer sink; /* first, so that callbacks can cast it to the writer */
    const struct profile *profile;
    const struct pprof_scrape *scrape; /* NULL for a file of our own */
    FILE *stream;                      /* NULL to keep everything in `pending` */
    bool is_too_big;                   /* to keep in `pending` */
    z_stream gzip;
    unsigned char *pending; /* array: not yet compressed */
    struct interner strings;
    struct numbering mappings, functions, locations, blames;
    uint64_t *notes; /* array of strings */
};

enum {
    CHUNK_SIZE = 32 * 1024,
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    MOST_LABELS = 12
};

/* The position of the extra "[truncated]" location or function, which is the root of cut stacks. */
#define MARKER(table) ((uint32_t)arrlenu(table))

static struct numbering numbering_create(size_t count)
{
    return (struct numbering){.ids = memory_allocate(count + 1, sizeof(uint32_t))};
}

static void numbering_clear(struct numbering *numbering)
{
    free(numbering->ids);
    arrfree(numbering->used);
}

static uint32_t id_of(struct numbering *numbering, uint32_t position)
{
    if (!numbering->ids[position]) {
        arrput(numbering->used, position);
        numbering->ids[position] = (uint32_t)arrlenu(numbering->used);
    }
    return numbering->ids[position];
}

static void writer_clear(struct writer *writer)
{
    deflateEnd(&writer->gzip);
    arrfree(writer->pending);
    interner_clear(&writer->strings);
    numbering_clear(&writer->mappings);
    numbering_clear(&writer->functions);
    numbering_clear(&writer->locations);
    numbering_clear(&writer->blames);
    arrfree(writer->notes);
}

static void compress_pending(struct writer *writer, int flush)
{
    unsigned char chunk[CHUNK_SIZE];
    writer->gzip.next_in = writer->pending;
    writer->gzip.avail_in = (uInt)arrlenu(writer->pending);
    do {
        writer->gzip.next_out = chunk;
        writer->gzip.avail_out = sizeof chunk;
        deflate(&writer->gzip, flush);
        fwrite(chunk, 1, sizeof chunk - writer->gzip.avail_out, writer->stream);
    } while (writer->gzip.avail_out == 0);
    writer->gzip.next_out = NULL;
    array_clear(writer->pending);
}

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    struct writer *writer = (struct writer *)sink;
    writer->is_too_big |=
        !writer->stream && arrlenu(writer->pending) + size > (size_t)INPUT_LIMIT_MIB << 20;
    if (size && !writer->is_too_big)
        memcpy(arraddnptr(writer->pending, size), bytes, size);
    if (writer->stream && arrlenu(writer->pending) >= CHUNK_SIZE)
        compress_pending(writer, Z_NO_FLUSH);
}

#define WRITE_ENTRY(writer, table, entry)                        \
    do {                                                         \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;             \
        __typeof__(*part_.table) list_[] = {entry};              \
        part_.table = list_;                                     \
        part_.n_##table = 1;                                     \
        pprof__profile__pack_to_buffer(&part_, &(writer)->sink); \
    } while (0)

/* Pyroscope rejects a profile for one string of invalid UTF-8, which its own cut at 65,535 bytes
 * could also make. Cleaning can make one byte three. Notes keep their line breaks. */
static char *clean_for_scrape(const char *text)
{
    SCOPED(pointer_free) char *copy = memory_format("%.*s", UINT16_MAX / 3, text);
    char *rest = copy, *clean = text_clean(strsep(&rest, "\n"));
    while (rest) {
        SCOPED(pointer_free) char *line = text_clean(strsep(&rest, "\n"));
        memory_append(&clean, "\n%s", line);
    }
    return clean;
}

static uint64_t word(struct writer *writer, const char *text)
{
    SCOPED(pointer_free) char *clean = writer->scrape ? clean_for_scrape(text) : NULL;
    text = clean ? clean : text;
    return interner_add(&writer->strings, text, strlen(text));
}

static uint64_t string(struct writer *writer, string_id id)
{
    return word(writer, profile_string(writer->profile, id));
}

PRINTF_LIKE(2) static void add_note(struct writer *writer, const char *format, ...)
{
    SCOPED(pointer_free) char *note = MEMORY_FORMAT_REST(format);
    arrput(writer->notes, word(writer, note));
}

struct label_list {
    Pprof__Label labels[MOST_LABELS], *pointers[MOST_LABELS];
    size_t count;
};

/* A label is a text or a number. With neither, it is left out. */
static void add_label(struct writer *writer, struct label_list *list, const char *key,
                      const char *text, int64_t number)
{
    if (!*text && !number)
        return;
    Pprof__Label *label = list->pointers[list->count] = &list->labels[list->count];
    list->count++;
    pprof__label__init(label);
    label->key_text = word(writer, key);
    label->value_text = word(writer, text);
    label->number = number;
}

static void add_labels(struct writer *writer, struct label_list *list, const struct labels *labels)
{
    if (writer->scrape && labels->pid) {
        SCOPED(pointer_free) char *target = text_clean(writer->scrape->targets[labels->pid - 1]);
        add_label(writer, list, "target", target, 0);
    } else {
        add_label(writer, list, "pid", "", labels->pid);
    }
    add_label(writer, list, "process", profile_string(writer->profile, labels->process), 0);
    add_label(writer, list, "tid", "", labels->tid);
    add_label(writer, list, "thread", profile_string(writer->profile, labels->thread), 0);
    add_label(writer, list, "state", labels->state ? thread_state_name(labels->state) : "", 0);
    add_label(writer, list, "walk_end", labels->walk_end ? walk_end_name(labels->walk_end) : "", 0);
    add_label(writer, list, "block", "", labels->block);
    add_label(writer, list, "wait", labels->wait ? wait_kind_name(labels->wait) : "", 0);
    const struct profile_blame *blame = &writer->profile->blames[labels->blame];
    add_label(writer, list, "lock", profile_string(writer->profile, blame->lock), 0);
    add_label(writer, list, "held_by", "", blame->state ? writer->blames.ids[labels->blame] : 0);
}

/* Bare counts are their own weights, and so are the values of another unit. */
static size_t column_count(const struct profile *profile)
{
    return profile->period || profile->event == EVENT_FAULTS ? 2 : 1;
}

/* `holder` is 0, or the number by which waiters refer to this sample. */
static void write_sample(struct writer *writer, const struct profile_sample *sample,
                         uint32_t holder)
{
    const struct profile *profile = writer->profile;
    struct profile_stack stack = profile_stack(profile, sample->stack);
    SCOPED(array_free) uint64_t *ids = NULL;
    for (size_t i = 0; i < stack.depth; i++)
        arrput(ids, id_of(&writer->locations, stack.locations[i]));
    /* A scrape's stacks have the marker already, below their target. */
    if ((walk_end_is_cut(sample->labels.walk_end) && !writer->scrape) || stack.depth == 0)
        arrput(ids, id_of(&writer->locations, MARKER(profile->locations)));

    int64_t values[] = {sample->count,
                        sample->weight < 0x1p63 ? llround(sample->weight) : INT64_MAX};
    if (profile->unit.kind)
        values[0] = values[1];
    size_t value_count = column_count(profile);
    struct label_list list = {0};
    add_labels(writer, &list, &sample->labels);
    add_label(writer, &list, "holder", "", holder);
    if ((double)values[value_count - 1] != sample->weight) {
        SCOPED(pointer_free) char *exact = memory_format("%.17g", sample->weight);
        add_label(writer, &list, "weight", exact, 0);
    }

    Pprof__Sample entry = PPROF__SAMPLE__INIT;
    entry.location_ids = ids;
    entry.n_location_ids = arrlenu(ids);
    entry.values = values;
    entry.n_values = value_count;
    entry.labels = list.pointers;
    entry.n_labels = list.count;
    WRITE_ENTRY(writer, samples, &entry);
}

/* A lock's holder is a sample of no weight, which other tools pass over, before its first waiter.
 */
static void write_holder_once(struct writer *writer, uint32_t position)
{
    const struct profile_blame *blame = &writer->profile->blames[position];
    if (!blame->state || writer->blames.ids[position])
        return;
    struct labels labels = {.thread = blame->thread,
                            .state = blame->state,
                            .walk_end = blame->walk_end,
                            .wait = blame->wait};
    write_sample(writer, &(struct profile_sample){.stack = blame->stack, .labels = labels},
                 id_of(&writer->blames, position));
}

static void write_location(struct writer *writer, uint32_t position)
{
    const struct profile *profile = writer->profile;
    struct profile_line marker = {.function = MARKER(profile->functions)};
    bool is_marker = position == MARKER(profile->locations);
    struct profile_location location =
        is_marker ? (struct profile_location){0} : profile->locations[position];
    struct profile_lines list =
        is_marker ? (struct profile_lines){&marker, 1} : profile_lines(profile, position);

    SCOPED(pointer_free) Pprof__Line *lines = memory_allocate(list.count, sizeof *lines);
    SCOPED(array_free) Pprof__Line **pointers = NULL;
    for (size_t i = 0; i < list.count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = id_of(&writer->functions, list.lines[i].function);
        lines[i].line = list.lines[i].line;
        arrput(pointers, &lines[i]);
    }
    Pprof__Location entry = PPROF__LOCATION__INIT;
    entry.id = id_of(&writer->locations, position);
    entry.mapping_id = id_of(&writer->mappings, location.mapping);
    entry.address = location.address;
    entry.lines = pointers;
    entry.n_lines = list.count;
    WRITE_ENTRY(writer, locations, &entry);
}

static void write_function(struct writer *writer, uint32_t position)
{
    const struct profile *profile = writer->profile;
    Pprof__Function entry = PPROF__FUNCTION__INIT;
    uint32_t id = id_of(&writer->functions, position);
    entry.id = id;
    if (position == MARKER(profile->functions)) {
        entry.name_text = word(writer, VIEW_TRUNCATED_NAME);
    } else {
        const struct profile_function *function = &profile->functions[position];
        entry.name_text = string(writer, function->name);
        entry.system_name_text = string(writer, function->system_name);
        entry.file_text = string(writer, function->file);
        entry.start_line = function->start_line;
        if (function->aliases)
            add_note(writer, PPROF_NOTE_ALIASES "%u\n%s\n%s", id,
                     profile_string(profile, function->name),
                     profile_string(profile, function->aliases));
    }
    WRITE_ENTRY(writer, functions, &entry);
}

static void write_mapping(struct writer *writer, uint32_t position)
{
    const struct profile_mapping *mapping = &writer->profile->mappings[position];
    Pprof__Mapping entry = PPROF__MAPPING__INIT;
    uint32_t id = id_of(&writer->mappings, position);
    entry.id = id;
    entry.start = mapping->start;
    entry.limit = mapping->limit;
    entry.file_offset = mapping->file_offset;
    entry.path_text = string(writer, mapping->path);
    entry.build_id_text = string(writer, mapping->build_id);
    /* Otherwise pprof would symbolize it again, from whatever file is now at that path. */
    entry.has_functions = entry.has_files = entry.has_lines = entry.has_inlined_calls = true;
    if (mapping->kind != CODE_UNKNOWN)
        add_note(writer, PPROF_NOTE_KIND "%u\n%s\n%s", id,
                 profile_string(writer->profile, mapping->path), pprof_kind_name(mapping->kind));
    WRITE_ENTRY(writer, mappings, &entry);
}

/* pprof takes the first mapping for the program's. */
static void number_programs_first(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    array_each(position, writer->locations.used) {
        if (*position == MARKER(profile->locations))
            continue;
        uint32_t mapping = profile->locations[*position].mapping;
        if (profile->mappings[mapping].kind == CODE_PROGRAM)
            id_of(&writer->mappings, mapping);
    }
}

static void write_heading(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType *types[] = {&count, &weight};
    Pprof__Profile heading = PPROF__PROFILE__INIT;
    count.type_text = word(writer, profile->unit.kind ? profile->unit.quantity : "samples");
    count.unit_text = word(writer, profile->unit.kind ? profile->unit.name : "count");
    if (profile->period) {
        weight.type_text = word(writer, writer->scrape ? writer->scrape->time_type : "wall");
        weight.unit_text = word(writer, "nanoseconds");
    } else if (profile->event == EVENT_FAULTS) {
        weight.type_text = word(writer, PPROF_FAULTS_TYPE);
        weight.unit_text = count.unit_text;
    }
    heading.sample_types = types;
    heading.n_sample_types = column_count(profile);
    heading.period_type = types[heading.n_sample_types - 1];
    heading.period = profile->period;
    heading.time_nanos = profile->start_time;
    heading.duration_nanos = profile->duration;
    pprof__profile__pack_to_buffer(&heading, &writer->sink);

    add_note(writer, PPROF_NOTE_VERSION "%d", profile_is_detailed(profile) ? PPROF_VERSION : 1);
    if (profile->kernel_lacked_queued && !profile->has_queued)
        add_note(writer, PPROF_NOTE_LACKS_QUEUED);
    if (profile->command)
        add_note(writer, PPROF_NOTE_COMMAND "%s", profile_string(profile, profile->command));
}

static void add_series(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    if (profile->lacks_states && profile_is_detailed(profile))
        add_note(writer, PPROF_NOTE_LACKS_STATES);
    if (profile->lacks_stacks && profile_is_detailed(profile))
        add_note(writer, PPROF_NOTE_LACKS_STACKS);
    if (profile->resources) {
        SCOPED(pointer_free) char *text = pprof_series_write_resources(profile->resources);
        add_note(writer, PPROF_NOTE_RESOURCES "%s", text);
    }
    if (time_order_is_kept(profile)) {
        SCOPED(pointer_free) char *text = pprof_series_write_timeline(profile);
        add_note(writer, PPROF_NOTE_TIMELINE "%s", text);
    }
}

/* Strings come last, so that a file cut short anywhere lacks one that it needs. */
static void write_texts(struct writer *writer)
{
    Pprof__Profile notes = PPROF__PROFILE__INIT;
    notes.comment_texts = writer->notes;
    notes.n_comment_texts = arrlenu(writer->notes);
    pprof__profile__pack_to_buffer(&notes, &writer->sink);
    array_each(text, writer->strings.entries)
        WRITE_ENTRY(writer, strings, ((ProtobufCBinaryData){text->size, (uint8_t *)text->bytes}));
}

static void write_profile(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    writer->sink.append = append;
    writer->mappings = numbering_create(arrlenu(profile->mappings));
    writer->functions = numbering_create(arrlenu(profile->functions));
    writer->locations = numbering_create(arrlenu(profile->locations));
    writer->blames = numbering_create(arrlenu(profile->blames));
    word(writer, "");
    write_heading(writer);
    add_series(writer);
    array_each(sample, profile->samples) {
        write_holder_once(writer, sample->labels.blame);
        write_sample(writer, sample, 0);
    }
    number_programs_first(writer);
    array_each(position, writer->locations.used)
        write_location(writer, *position);
    array_each(position, writer->functions.used)
        write_function(writer, *position);
    array_each(position, writer->mappings.used)
        write_mapping(writer, *position);
    write_texts(writer);
}

void pprof_write(FILE *stream, const struct profile *profile, const struct pprof_scrape *scrape)
{
    SCOPED(writer_clear)
    struct writer writer = {.profile = profile, .scrape = scrape, .stream = stream};
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    write_profile(&writer);
    compress_pending(&writer, Z_FINISH);
}

bool pprof_check_readable(const struct profile *profile, struct error *error)
{
    SCOPED(writer_clear) struct writer writer = {.profile = profile};
    write_profile(&writer);
    if (writer.is_too_big)
        return error_set(error, "it unpacks to over %d MiB, which is the limit", INPUT_LIMIT_MIB);
    OWNED(profile) *copy = profile_create();
    return pprof_read((const char *)writer.pending, arrlenu(writer.pending), copy, error);
}
