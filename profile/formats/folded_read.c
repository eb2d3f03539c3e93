#include <math.h>
#include <string.h>

#include "base/array.h"
#include "profile/formats/folded.h"
#include "profile/formats/folded_stacks.h"
#include <float.h>
#include <stdlib.h>

enum { LINE_LIMIT_MIB = 64, WARNING_LIMIT = 5 };

/* How many lines must end in two numbers before we take the file to have two counts. In a shorter
 * file, every leaf's name might just end in a number. */
enum { MIN_TWO_COUNT_LINES = 5 };

/* A stack with a callee is so unlike other text that it outweighs this many other lines. */
enum { SURE_LINE_WORTH = 10 };

/* With no callee, a line of this many words is more likely a sentence or a row of a table. */
enum { SENTENCE_WORDS = 4 };

enum folded_line_kind {
    FOLDED_NOTHING, /* blank, or a comment */
    FOLDED_STACK,
    FOLDED_BAD,
    FOLDED_BAD_COUNT, /* a stack and a number that is no count */
};

struct folded_line {
    enum folded_line_kind kind;
    bool is_sure;            /* it has a callee */
    bool is_doubtful;        /* it ends in a number, but looks like other text */
    bool is_wordy;           /* a sentence, or a name with many words */
    const char *start, *end; /* the stack, if the line has one count */
    double count;
    const char *shorter_end; /* where the stack ends if there are two; NULL if there can't be */
    double earlier;          /* the first of the two */
};

/* Far above any real count, and low enough that sums stay finite. */
#define COUNT_LIMIT 1e18

#define EXPECTED                                                                              \
    "a pprof file, folded stacks in UTF-8, the text of perf script, or backtraces from gdb, " \
    "eu-stack or pstack"

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r';
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static const char *trim_end(const char *start, const char *end)
{
    while (end > start && is_blank(end[-1]))
        end--;
    return end;
}

/* Parses a whole number, the usual case, faster than strtod() (`make bench ONLY=svg`). */
static bool take_whole(const char *word, const char *end, double *count)
{
    if (end - word > DBL_DIG)
        return false;
    for (*count = 0; word < end && is_digit(*word); word++)
        *count = *count * 10 + (*word - '0');
    return word == end;
}

/* If the last word is a count, made of digits and `signs`, parses it and returns where the text
 * before it ends; else NULL. */
static const char *take_count(const char *start, const char *end, const char *signs, double *count)
{
    const char *word = end;
    while (word > start && (is_digit(word[-1]) || (word[-1] && strchr(signs, word[-1]))))
        word--;
    if (word == start || word == end || !is_blank(word[-1]))
        return NULL;
    if (take_whole(word, end, count))
        return trim_end(start, word);
    char *number_end;
    *count = strtod(word, &number_end);
    return number_end == end && *count >= 0 && *count <= COUNT_LIMIT ? trim_end(start, word) : NULL;
}

/* In prose and in code, a semicolon comes before a blank or ends the line. */
static bool has_callee(const char *start, const char *end)
{
    const char *semicolon = memchr(start, ';', (size_t)(end - start));
    return semicolon && semicolon + 1 < end && !is_blank(semicolon[1]);
}

bool folded_recognises(const char *start, const char *end)
{
    const char *count_end = trim_end(start, end), *count = count_end;
    while (count > start && (is_digit(count[-1]) || count[-1] == '.'))
        count--;
    return count < count_end && count > start && is_blank(count[-1]) && !is_blank(*start) &&
           *start != '#' && has_callee(start, count);
}

/* Such as "a, b, 12", "limit = 12", or a line of a log. */
static bool is_doubtful(const char *start, const char *end)
{
    const char *time = start + (*start == '[');
    size_t digits = strspn(time, "0123456789");
    if (strchr(",:=|", end[-1]))
        return true;
    if ((digits == 4 || digits == 2) && time[digits] && strchr("-/:", time[digits]) &&
        is_digit(time[digits + 1]))
        return true;
    return memchr(start, '\t', (size_t)(end - start));
}

static bool is_wordy(const char *start, const char *end)
{
    size_t size = (size_t)(end - start), words = 1;
    for (const char *at = start + 1; at < end; at++)
        words += is_blank(at[-1]) && !is_blank(*at);
    /* Names with templates, parameters or a place in the source have blanks too. */
    return words >= SENTENCE_WORDS && !memmem(start, size, "::", 2) && end[-1] != ')';
}

static bool has_bad_count(const char *start)
{
    const char *blank = strpbrk(start, " \t");
    char *end = NULL;
    if (blank)
        (void)strtod(blank, &end);
    return end && !*end;
}

/* The result points into the text, whose bytes up to and including `*end` may be overwritten. */
static struct folded_line folded_line_parse(char *start, char *end, bool may_hold_nul)
{
    end -= end - trim_end(start, end);
    *end = '\0';
    if (strncmp(start, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    while (is_blank(*start))
        start++;
    /* A thread may be called "#1", so '#' starts a comment only before a space or with no ';'. */
    if (start == end || (*start == '#' && (start[1] == ' ' || !strchr(start, ';'))))
        return (struct folded_line){.kind = FOLDED_NOTHING};

    struct folded_line line = {.kind = FOLDED_BAD, .start = start};
    if (!may_hold_nul || strlen(start) == (size_t)(end - start))
        line.end = take_count(start, end, ".eE+-", &line.count);
    if (!line.end && has_bad_count(start)) {
        line.kind = FOLDED_BAD_COUNT;
    } else if (line.end) {
        line.is_sure = has_callee(start, line.end);
        line.is_doubtful = !line.is_sure && is_doubtful(start, line.end);
        line.is_wordy = !line.is_sure && !line.is_doubtful && is_wordy(start, line.end);
        line.kind = FOLDED_STACK;
        line.shorter_end = take_count(start, line.end, ".", &line.earlier);
    }
    return line;
}

struct reader {
    struct input_stream *input; /* its bytes are those not yet parsed */
    const struct folded_options *options;
    /* The file is parsed both ways at once: with one count a line, and with two. `paired` stops at
     * the first line that has only one. */
    struct folded_stacks plain, paired;
    size_t line_number, good_lines, bad_lines, paired_lines;
    size_t sure_lines, doubtful_lines, wordy_lines, bad_counts; /* among the good and the bad */
    size_t first_unpaired, first_bad[WARNING_LIMIT];            /* line numbers */
    bool has_semicolon;
    /* Whether the input so far has any. Until then, no line is searched for them. */
    bool has_nul, has_return;
};

static void reader_clear(struct reader *reader)
{
    folded_stacks_clear(&reader->plain);
    folded_stacks_clear(&reader->paired);
    profile_destroy(reader->paired.profile);
}

static void add_sample(const struct reader *reader, struct folded_stacks *reading,
                       const struct folded_line *line)
{
    const struct profile *profile = reading->profile;
    struct profile_sample sample = {
        .labels.block = reader->options->keeps_order ? (uint32_t)reading->count + 1 : 0,
        .count = llround(line->count),
        .weight = profile->period ? line->count * (double)profile->period : line->count,
        .earlier = profile->has_earlier ? line->earlier : 0,
    };
    if (line->count > 0 || sample.earlier > 0)
        folded_stacks_add(reading, line->start,
                          profile->has_earlier ? line->shorter_end : line->end, sample);
}

static void take_stack(struct reader *reader, const struct folded_line *line)
{
    reader->good_lines++;
    reader->has_semicolon = reader->has_semicolon || strchr(line->start, ';');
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
    for (char *stop; reader->has_return && (stop = memchr(start, '\r', (size_t)(end - start))) &&
                     stop + 1 < end;
         start = stop + 1)
        take_line(reader, start, stop); /* a lone CR ends a line too */
    reader->line_number++;
    struct folded_line line = folded_line_parse(start, end, reader->has_nul);
    reader->sure_lines += line.is_sure;
    reader->doubtful_lines += line.is_doubtful;
    reader->wordy_lines += line.is_wordy;
    reader->bad_counts += line.kind == FOLDED_BAD_COUNT;
    if (line.kind == FOLDED_STACK)
        take_stack(reader, &line);
    else if (line.kind != FOLDED_NOTHING && reader->bad_lines++ < WARNING_LIMIT)
        reader->first_bad[reader->bad_lines - 1] = reader->line_number;
}

/* The first `searched` pending bytes are known to hold no newline. */
static void take_whole_lines(struct reader *reader, size_t searched)
{
    char *start = reader->input->bytes, *end = start + arrlenu(reader->input->bytes);
    reader->has_nul =
        reader->has_nul || memchr(start + searched, '\0', (size_t)(end - start) - searched);
    reader->has_return =
        reader->has_return || memchr(start + searched, '\r', (size_t)(end - start) - searched);
    for (char *next = start + searched; (next = memchr(next, '\n', (size_t)(end - next)));
         start = ++next)
        take_line(reader, start, next);
    folded_stacks_flush(&reader->plain);
    folded_stacks_flush(&reader->paired);
    if (start > reader->input->bytes)
        arrdeln(reader->input->bytes, 0, (size_t)(start - reader->input->bytes));
}

static bool read_lines(struct reader *reader, struct error *error)
{
    struct input_stream *input = reader->input;
    size_t searched = 0;
    while (!input->has_ended) {
        take_whole_lines(reader, searched);
        searched = arrlenu(input->bytes);
        if (searched > (size_t)LINE_LIMIT_MIB << 20)
            return error_set(error, "%s:%zu: the line is over %d MiB; is this folded text?",
                             input->name, reader->line_number + 1, LINE_LIMIT_MIB);
        if (!input_stream_read_more(input, error))
            return false;
    }
    arrput(input->bytes, '\n');
    take_whole_lines(reader, searched);
    return true;
}

static bool check_kind(const struct reader *reader, const struct foreign_text *foreign,
                       struct error *error)
{
    const char *name = reader->input->name;
    size_t sure = reader->sure_lines, junk = reader->bad_lines - reader->bad_counts;
    /* Prose would also have lines that end in no number. */
    size_t doubtful = reader->doubtful_lines + (junk || foreign ? reader->wordy_lines : 0);
    size_t stacks = reader->good_lines - doubtful;
    /* Beside a stack with a callee, an odd name is no sign of other text. */
    size_t others = junk + (sure && !foreign ? 0 : doubtful);
    if (foreign)
        return (sure && sure * SURE_LINE_WORTH >= others) ||
               error_set(error, "%s looks like %s, which stacktap does not read; %s", name,
                         foreign->what, foreign->remedy);
    if (!reader->good_lines || stacks + sure * (SURE_LINE_WORTH - 1) >= others)
        return true;
    return error_set(error,
                     "%s is mostly not stacks: %zu of its %zu lines are not like 'main;work 12'; "
                     "expected " EXPECTED,
                     name, others, reader->good_lines + reader->bad_lines);
}

static bool check_lines(const struct reader *reader, const struct warner *warner,
                        struct error *error)
{
    const char *name = reader->input->name;
    for (size_t i = 0; i < reader->bad_lines && i < WARNING_LIMIT; i++)
        warner_say(warner, "%s:%zu: skipped, as it is not 'root;...;leaf COUNT'", name,
                   reader->first_bad[i]);
    if (reader->bad_lines > WARNING_LIMIT)
        warner_say(warner, "%s: skipped %zu lines in all", name, reader->bad_lines);
    if (reader->good_lines && !reader->has_semicolon)
        warner_say(warner, "%s: no line has a callee, as in 'main;work 12'; is this folded text?",
                   name);
    return reader->good_lines > 0 || error_set(error, "%s has no stacks; expected " EXPECTED, name);
}

/* A file has two counts only if every usable line has. */
static bool choose_reading(struct reader *reader, const struct warner *warner, struct error *error)
{
    const char *name = reader->input->name;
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
    if (reader->good_lines < MIN_TWO_COUNT_LINES)
        warner_say(warner,
                   "%s is read as 'stack BEFORE AFTER'; if the first number is part of a "
                   "name, add --one-count",
                   name);
    struct profile plain = *reader->plain.profile;
    *reader->plain.profile = *reader->paired.profile;
    *reader->paired.profile = plain;
    return true;
}

bool folded_read(struct input_stream *input, const struct folded_options *options,
                 const struct foreign_text *foreign, struct profile *profile,
                 const struct warner *warner, struct error *error)
{
    SCOPED(reader_clear)
    struct reader reader = {
        .input = input,
        .options = options,
        .plain.profile = profile,
        .paired.profile = profile_create(),
    };
    reader.paired.profile->has_earlier = true;
    return read_lines(&reader, error) && check_kind(&reader, foreign, error) &&
           check_lines(&reader, warner, error) && choose_reading(&reader, warner, error);
}
