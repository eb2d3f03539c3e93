#include <math.h>
#include <string.h>

#include "base/array.h"
#include "profile/formats/folded.h"
#include "profile/formats/folded_line.h"

enum { LINE_LIMIT_MIB = 64, WARNING_LIMIT = 5 };

/* Fewer lines than this may well all have a leaf that ends in a number. */
enum { CONVINCING_LINES = 5 };

/* The file's stacks, taking each line to have one count, or two. */
struct reading {
    struct profile *profile;
    struct interner names; /* frames as spelled in the file */
    uint32_t *locations;   /* array, by id in `names` */
    uint32_t *path;        /* array: the last line's ids in `names`, root first */
    uint32_t *stack;       /* array: its locations, leaf first */
    uint32_t last_block;
};

struct reader {
    struct source *source; /* its bytes are those not yet parsed */
    const struct folded_options *options;
    struct reading plain, paired; /* the second stops at the first line with only one count */
    size_t line_number, good_lines, bad_lines, perf_lines, paired_lines;
    size_t first_unpaired, first_bad[WARNING_LIMIT]; /* line numbers */
};

static void reading_clear(struct reading *reading)
{
    interner_clear(&reading->names);
    arrfree(reading->locations);
    arrfree(reading->path);
    arrfree(reading->stack);
}

static void reader_clear(struct reader *reader)
{
    reading_clear(&reader->plain);
    reading_clear(&reader->paired);
    profile_destroy(reader->paired.profile);
}

/* Marks other than the kernel's stay in the name, where the view finds them. */
static uint32_t add_location(struct profile *profile, struct interned spelled)
{
    const char *name = spelled.bytes;
    size_t size = spelled.size;
    struct profile_mapping mapping = {0};
    if (size > 4 && memcmp(name + size - 4, "_[k]", 4) == 0) {
        mapping.kind = CODE_KERNEL;
        size -= 4;
    }
    return profile_add_named_location(profile, profile_add_mapping(profile, mapping),
                                      profile_add_bytes(profile, name, size));
}

/* A line mostly begins as the last one did, and comparing is quicker than looking up. Leaves the
 * callers that the two share in `path`, and gives the rest of the text. */
static const char *keep_shared_callers(struct reading *reading, const char *start, const char *end)
{
    size_t kept = 0;
    for (size_t depth = arrlenu(reading->path); kept < depth; kept++) {
        struct interned name = reading->names.entries[reading->path[kept]];
        if (name.size >= (size_t)(end - start) || start[name.size] != ';' ||
            memcmp(start, name.bytes, name.size) != 0)
            break;
        start += name.size + 1;
    }
    arrsetlen(reading->path, kept);
    return start;
}

static void read_path(struct reading *reading, const char *start, const char *end)
{
    start = keep_shared_callers(reading, start, end);
    while (start <= end) {
        struct interned names[INTERNER_BATCH];
        size_t count = 0;
        for (; count < INTERNER_BATCH && start <= end; count++) {
            const char *semicolon = memchr(start, ';', (size_t)(end - start));
            names[count] =
                (struct interned){start, (size_t)((semicolon ? semicolon : end) - start)};
            start += names[count].size + 1;
        }
        interner_add_batch(&reading->names, names, count, arraddnptr(reading->path, count));
    }
    for (size_t id = arrlenu(reading->locations); id < interner_count(&reading->names); id++)
        arrput(reading->locations, add_location(reading->profile, reading->names.entries[id]));
}

static struct profile_sample parse_stack(struct reading *reading, const char *start,
                                         const char *end)
{
    struct profile_sample sample = {0};
    while (end > start && end[-1] == ';') /* some tools end every frame with one */
        end--;
    size_t mark_size = strlen(VIEW_TRUNCATED_NAME), size = (size_t)(end - start);
    bool is_cut = size >= mark_size && memcmp(start, VIEW_TRUNCATED_NAME, mark_size) == 0 &&
                  (size == mark_size || start[mark_size] == ';');
    if (is_cut)
        sample.labels.walk_end = WALK_NO_RULE; /* the text does not say why */
    if (is_cut && size == mark_size)
        return sample;
    read_path(reading, is_cut ? start + mark_size + 1 : start, end);

    size_t depth = arrlenu(reading->path);
    arrsetlen(reading->stack, depth);
    for (size_t i = 0; i < depth; i++)
        reading->stack[i] = reading->locations[reading->path[depth - 1 - i]];
    sample.stack = profile_add_stack(reading->profile, reading->stack, depth);
    return sample;
}

static void add_sample(const struct reader *reader, struct reading *reading,
                       const struct folded_line *line)
{
    struct profile *profile = reading->profile;
    double earlier = profile->has_earlier ? line->earlier : 0;
    if (line->count == 0 && earlier == 0)
        return;
    struct profile_sample sample =
        parse_stack(reading, line->start, profile->has_earlier ? line->shorter_end : line->end);
    sample.count = llround(line->count);
    sample.weight = profile->period ? line->count * (double)profile->period : line->count;
    sample.earlier = earlier;
    if (reader->options->keeps_order)
        sample.labels.block = ++reading->last_block;
    profile_add_sample(profile, sample);
}

static void take_stack(struct reader *reader, const struct folded_line *line)
{
    reader->good_lines++;
    add_sample(reader, &reader->plain, line);
    if (line->shorter_end && !reader->options->has_one_count)
        reader->paired_lines++;
    else if (!reader->first_unpaired)
        reader->first_unpaired = reader->line_number;
    if (!reader->first_unpaired)
        add_sample(reader, &reader->paired, line);
}

static void take_line(struct reader *reader, char *start, char *end)
{
    for (char *stop; (stop = memchr(start, '\r', (size_t)(end - start))) && stop + 1 < end;
         start = stop + 1)
        take_line(reader, start, stop); /* a lone CR ends a line too */
    reader->line_number++;
    struct folded_line line = folded_line_parse(start, end);
    reader->perf_lines += line.kind == FOLDED_PERF;
    if (line.kind == FOLDED_STACK)
        take_stack(reader, &line);
    else if (line.kind != FOLDED_NOTHING && reader->bad_lines++ < WARNING_LIMIT)
        reader->first_bad[reader->bad_lines - 1] = reader->line_number;
}

/* The first `searched` pending bytes are known to hold no newline. */
static void take_whole_lines(struct reader *reader, size_t searched)
{
    char *start = reader->source->bytes, *end = start + arrlenu(reader->source->bytes);
    for (char *next = start + searched; (next = memchr(next, '\n', (size_t)(end - next)));
         start = ++next)
        take_line(reader, start, next);
    if (start > reader->source->bytes)
        arrdeln(reader->source->bytes, 0, (size_t)(start - reader->source->bytes));
}

static bool read_lines(struct reader *reader, struct error *error)
{
    struct source *source = reader->source;
    size_t searched = 0;
    while (!source->has_ended) {
        take_whole_lines(reader, searched);
        searched = arrlenu(source->bytes);
        if (searched > (size_t)LINE_LIMIT_MIB << 20)
            return error_set(error, "%s:%zu: the line is over %d MiB; is this folded text?",
                             source->name, reader->line_number + 1, LINE_LIMIT_MIB);
        if (!source_read_more(source, error))
            return false;
    }
    arrput(source->bytes, '\n');
    take_whole_lines(reader, searched);
    return true;
}

static bool judge_lines(const struct reader *reader, const struct warner *warner,
                        struct error *error)
{
    const char *name = reader->source->name;
    if (reader->perf_lines > reader->good_lines)
        return error_set(error,
                         "%s looks like the output of perf script, which must be folded first: "
                         "perf script | stackcollapse-perf.pl",
                         name);
    for (size_t i = 0; i < reader->bad_lines && i < WARNING_LIMIT; i++)
        warner_say(warner, "%s:%zu: skipped, as it is not 'root;...;leaf COUNT'", name,
                   reader->first_bad[i]);
    if (reader->bad_lines > WARNING_LIMIT)
        warner_say(warner, "%s: skipped %zu lines in all", name, reader->bad_lines);
    return reader->good_lines > 0 ||
           error_set(
               error,
               "%s has no stacks; expected a pprof file, or UTF-8 lines such as 'main;work 12'",
               name);
}

/* A file has two counts only if every usable line has. */
static bool choose_reading(struct reader *reader, const struct warner *warner, struct error *error)
{
    const char *name = reader->source->name;
    if (reader->first_unpaired) {
        if (reader->paired_lines > reader->good_lines / 2)
            warner_say(warner,
                       "%s:%zu has one count, so where other lines end in two numbers the "
                       "first is read as part of a name; if that is right, --one-count says so",
                       name, reader->first_unpaired);
        return true;
    }
    if (!reader->options->takes_two_counts)
        return error_set(error,
                         "%s has two counts a line, which only the SVG of stacktap flamegraph "
                         "can show; if the first number is part of a name, add --one-count",
                         name);
    if (reader->good_lines < CONVINCING_LINES)
        warner_say(warner,
                   "%s is read as 'stack BEFORE AFTER'; if the first number is part of a "
                   "name, add --one-count",
                   name);
    struct profile plain = *reader->plain.profile;
    *reader->plain.profile = *reader->paired.profile;
    *reader->paired.profile = plain;
    return true;
}

bool folded_read_source(struct source *source, const struct folded_options *options,
                        struct profile *profile, const struct warner *warner, struct error *error)
{
    SCOPED(reader_clear)
    struct reader reader = {
        .source = source,
        .options = options,
        .plain.profile = profile,
        .paired.profile = profile_create(),
    };
    reader.paired.profile->has_earlier = true;
    return read_lines(&reader, error) && judge_lines(&reader, warner, error) &&
           choose_reading(&reader, warner, error);
}

bool folded_read(int fd, const char *name, struct profile *profile, const struct warner *warner,
                 struct error *error)
{
    SCOPED(source_clear) struct source source = {0};
    return source_open(&source, fd, name, error) && source_read_more(&source, error) &&
           folded_read_source(&source, &(struct folded_options){0}, profile, warner, error);
}
