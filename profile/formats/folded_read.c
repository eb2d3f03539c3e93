#include <math.h>
#include <string.h>

#include "base/array.h"
#include "profile/formats/folded.h"

enum { LINE_LIMIT_MIB = 64, WARNING_LIMIT = 5 };

/* Far above any real count, and low enough that sums stay finite. */
#define COUNT_LIMIT 1e18

static const char blanks[] = " \t\r", byte_order_mark[] = "\xef\xbb\xbf";

struct reader {
    struct profile *profile;
    const struct warner *warner;
    struct source *source; /* its bytes are those not yet parsed */
    struct interner names; /* frames as spelled in the file */
    uint32_t *locations;   /* array, by id in `names` */
    uint32_t *stack;       /* array: the line being parsed */
    size_t line_number, good_lines, bad_lines;
};

static void reader_clear(struct reader *reader)
{
    interner_clear(&reader->names);
    arrfree(reader->locations);
    arrfree(reader->stack);
}

static uint32_t location_of(struct reader *reader, const char *name, size_t size)
{
    uint32_t id = interner_add(&reader->names, name, size);
    if (id < arrlenu(reader->locations))
        return reader->locations[id];

    struct profile *profile = reader->profile;
    struct profile_mapping mapping = {0};
    if (size > 4 && memcmp(name + size - 4, "_[k]", 4) == 0) {
        mapping.kind = CODE_KERNEL;
        size -= 4;
    }
    uint32_t location = profile_add_named_location(profile, profile_add_mapping(profile, mapping),
                                                   profile_add_bytes(profile, name, size));
    arrput(reader->locations, location);
    return location;
}

static void add_sample(struct reader *reader, const char *start, const char *end, double count)
{
    struct profile *profile = reader->profile;
    struct profile_sample sample = {
        .count = llround(count),
        .weight = profile->period ? count * (double)profile->period : count,
    };
    array_clear(reader->stack);
    for (const char *semicolon; (semicolon = memrchr(start, ';', (size_t)(end - start)));
         end = semicolon)
        arrput(reader->stack, location_of(reader, semicolon + 1, (size_t)(end - semicolon - 1)));
    size_t root_size = (size_t)(end - start);
    if (root_size == strlen(VIEW_TRUNCATED_NAME) && !memcmp(start, VIEW_TRUNCATED_NAME, root_size))
        sample.labels.walk_end = WALK_NO_RULE; /* the text does not say why */
    else
        arrput(reader->stack, location_of(reader, start, root_size));
    sample.stack = profile_add_stack(profile, reader->stack, arrlenu(reader->stack));
    profile_add_sample(profile, sample);
}

static char *trim_end(const char *start, char *end)
{
    while (end > start && end[-1] && strchr(blanks, end[-1]))
        end--;
    return end;
}

/* Whether the line was understood. `*end` may be overwritten. */
static bool parse_line(struct reader *reader, char *start, char *end)
{
    end = trim_end(start, end);
    *end = '\0';
    if (strncmp(start, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    start += strspn(start, blanks);
    /* A thread may be called "#1", so a comment's mark stands apart or has no stack after it. */
    if (start == end || (*start == '#' && (start[1] == ' ' || !strchr(start, ';'))))
        return true;

    char *number = end, *number_end;
    while (number > start && !strchr(blanks, number[-1]))
        number--;
    double count = strtod(number, &number_end);
    if (number == start || number_end != end || !(count >= 0 && count <= COUNT_LIMIT) ||
        strlen(start) != (size_t)(end - start))
        return false;
    if (count > 0)
        add_sample(reader, start, trim_end(start, number), count);
    reader->good_lines++;
    return true;
}

static void take_line(struct reader *reader, char *start, char *end)
{
    for (char *stop; (stop = memchr(start, '\r', (size_t)(end - start))) && stop + 1 < end;
         start = stop + 1)
        take_line(reader, start, stop); /* a lone CR ends a line too */
    reader->line_number++;
    if (!parse_line(reader, start, end) && ++reader->bad_lines <= WARNING_LIMIT)
        warner_say(reader->warner, "%s:%zu: skipped, as it is not 'root;...;leaf COUNT'",
                   reader->source->name, reader->line_number);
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

bool folded_read_source(struct source *source, struct profile *profile, const struct warner *warner,
                        struct error *error)
{
    const char *name = source->name;
    SCOPED(reader_clear)
    struct reader reader = {.source = source, .profile = profile, .warner = warner};
    if (!read_lines(&reader, error))
        return false;
    if (reader.bad_lines > WARNING_LIMIT)
        warner_say(warner, "%s: skipped %zu lines in all", name, reader.bad_lines);
    return reader.good_lines > 0 ||
           error_set(
               error,
               "%s has no stacks; expected a pprof file, or UTF-8 lines such as 'main;work 12'",
               name);
}

bool folded_read(int fd, const char *name, struct profile *profile, const struct warner *warner,
                 struct error *error)
{
    SCOPED(source_clear) struct source source = {0};
    return source_open(&source, fd, name, error) && source_read_more(&source, error) &&
           folded_read_source(&source, profile, warner, error);
}
