#include "profile/formats/perf_line.h"

#include <math.h>
#include <stdlib.h>

#include "profile/formats/text_lines.h"

/* perf pads these numbers, which tells them from others when the fields around them are left out.
 * A width includes the blank before the field. */
enum { PERIOD_WIDTH = 11, IP_WIDTH = 17 };

/* A COMM has 15 bytes, so the time or the event comes within this many words. */
enum { MOST_LEADING_WORDS = 16 };

static struct perf_word word_after(const char *line, size_t offset)
{
    size_t start = offset + strspn(line + offset, TEXT_BLANKS);
    return (struct perf_word){start, start + strcspn(line + start, TEXT_BLANKS)};
}

static size_t trim_before(const char *line, size_t end)
{
    while (end && strchr(TEXT_BLANKS, line[end - 1]))
        end--;
    return end;
}

static struct perf_word word_before(const char *line, size_t offset)
{
    size_t end = trim_before(line, offset), start = end;
    while (start && !strchr(TEXT_BLANKS, line[start - 1]))
        start--;
    return (struct perf_word){start, end};
}

static bool consists_of(const char *line, struct perf_word word, const char *letters)
{
    return word.end > word.start && word.start + strspn(line + word.start, letters) >= word.end;
}

static bool is_time(const char *line, struct perf_word word)
{
    const char *start = line + word.start, *point = start + strspn(start, TEXT_DIGITS);
    size_t places = point > start && *point == '.' ? strspn(point + 1, TEXT_DIGITS) : 0;
    return places >= 6 && point[1 + places] == ':' && point + places + 2 == line + word.end;
}

static bool is_event(const char *line, struct perf_word word)
{
    return word.end > word.start + 1 && line[word.end - 1] == ':';
}

static bool is_ip(const char *line, struct perf_word word)
{
    return consists_of(line, word, TEXT_HEX_DIGITS) &&
           word.end - trim_before(line, word.start) >= IP_WIDTH;
}

static bool is_cpu(const char *line, struct perf_word word)
{
    return line[word.start] == '[' && consists_of(line, word, "[-]" TEXT_DIGITS);
}

/* Reads the fields before the time, from the last. The rest is the COMM, which may have blanks. */
static void read_leading(const char *line, size_t end, struct perf_heading *heading)
{
    struct perf_word word = word_before(line, end), before = word_before(line, word.start);
    if (consists_of(line, word, "KUHGgMESp") &&
        (is_cpu(line, before) || consists_of(line, before, "-/" TEXT_DIGITS)))
        word = before;
    if (is_cpu(line, word))
        word = word_before(line, word.start);
    if (consists_of(line, word, "-/" TEXT_DIGITS)) {
        const char *ids = line + word.start, *slash = memchr(ids, '/', word.end - word.start);
        heading->has_tid = true;
        heading->pid = slash ? text_line_id(ids) : 0;
        heading->tid = text_line_id(slash ? slash + 1 : ids);
        word = word_before(line, word.start);
    }
    if (word.end)
        heading->comm = (struct perf_word){strspn(line, TEXT_BLANKS), word.end};
}

static double period_of(const char *line, struct perf_word word)
{
    return fmin(strtod(line + word.start, NULL), 1e18);
}

/* Each of these two gives the offset after the fields that it has read. */
static size_t read_around_time(const char *line, struct perf_word time,
                               struct perf_heading *heading)
{
    heading->has_time = true;
    heading->time = strtod(line + time.start, NULL);
    read_leading(line, time.start, heading);
    struct perf_word word = word_after(line, time.end), next = word_after(line, word.end);
    size_t end = time.end;
    if (consists_of(line, word, TEXT_DIGITS) && (is_event(line, next) || !is_ip(line, word))) {
        heading->period = period_of(line, word);
        end = word.end;
        word = next;
    }
    bool is_record = strncmp(line + word.start, "PERF_RECORD_", strlen("PERF_RECORD_")) == 0;
    if (!is_event(line, word) && !is_record)
        return end;
    heading->event = (struct perf_word){word.start, word.end - is_event(line, word)};
    return word.end;
}

static size_t read_without_time(const char *line, struct perf_heading *heading)
{
    struct perf_word word = word_after(line, 0);
    for (bool follows_number = false; word.end > word.start && !is_ip(line, word);) {
        struct perf_word next = word_after(line, word.end);
        /* A COMM may have a colon too, as in "tmux: server". */
        if (is_event(line, word) &&
            (follows_number || next.end == next.start || is_ip(line, next))) {
            heading->event = (struct perf_word){word.start, word.end - 1};
            break;
        }
        follows_number = consists_of(line, word, "[-/]" TEXT_DIGITS);
        word = next;
    }
    struct perf_word last = word_before(line, word.start);
    size_t before = trim_before(line, last.start);
    bool has_period =
        consists_of(line, last, TEXT_DIGITS) && last.end - before + !before >= PERIOD_WIDTH;
    if (has_period)
        heading->period = period_of(line, last);
    read_leading(line, has_period ? last.start : word.start, heading);
    return heading->event.end ? word.end : last.end;
}

static bool starts_with_frame(const char *text)
{
    return consists_of(text, word_after(text, 0), TEXT_HEX_DIGITS) && text_ends_with(text, ")") &&
           (strstr(text, " (/") || strstr(text, " ([") || text_ends_with(text, " (inlined)"));
}

struct perf_heading perf_line_parse_heading(const char *line)
{
    struct perf_heading heading = {0};
    struct perf_word word = word_after(line, 0);
    for (int i = 0; i < MOST_LEADING_WORDS && !is_time(line, word); i++)
        word = word_after(line, word.end);
    size_t end = is_time(line, word) ? read_around_time(line, word, &heading)
                                     : read_without_time(line, &heading);
    if (heading.event.end && starts_with_frame(line + end))
        heading.frame = end;
    /* The last, since a data address comes before the IP. */
    for (word = word_after(line, end); word.end > word.start; word = word_after(line, word.end))
        if (is_ip(line, word))
            heading.frame = word.start;
    return heading;
}

bool perf_line_is_sure(const struct perf_heading *heading)
{
    return heading->has_time || heading->frame || (heading->has_tid && heading->event.end);
}

bool perf_line_is_frame(const char *line)
{
    struct perf_word word = word_after(line, 0);
    if (*line == '\t')
        return consists_of(line, word, TEXT_HEX_DIGITS) &&
               (word.end >= IP_WIDTH || starts_with_frame(line));
    if (!starts_with_frame(line))
        return false;
    /* A COMM such as "dd" is a number too. */
    struct perf_heading heading = perf_line_parse_heading(line);
    return !heading.has_time && !heading.event.end && !heading.comm.end == !!heading.frame;
}

static void cut_offset(char *text)
{
    char *plus = text_line_find_last(text, "+0x");
    if (plus && !plus[3 + strspn(plus + 3, TEXT_HEX_DIGITS)])
        *plus = '\0';
}

/* Cuts " (MODULE)" off the end. The path may have parentheses of its own. */
static char *cut_module(char *text)
{
    char *end = text + strlen(text), *open = end;
    if (!text_ends_with(text, ")"))
        return end;
    size_t depth = 0;
    do {
        open--;
        depth += (size_t)((*open == ')') - (*open == '('));
    } while (depth && open > text);
    if (depth)
        open = (open = text_line_find_last(text, " (/")) ? open + 1 : text;
    if (open == text || open[-1] != ' ')
        return end;
    open[-1] = end[-1] = '\0';
    cut_offset(open + 1);
    text_line_cut(open + 1, " (deleted)");
    return open + 1;
}

struct perf_frame perf_line_parse_frame(char *text)
{
    struct perf_frame frame = {.address = strtoull(text, &text, 16)};
    frame.module = cut_module(text);
    frame.is_inlined = strcmp(frame.module, "inlined") == 0;
    if (frame.is_inlined || strcmp(frame.module, "[unknown]") == 0)
        frame.module = "";
    frame.symbol = text + strspn(text, TEXT_BLANKS);
    cut_offset(frame.symbol);
    if (strcmp(frame.symbol, "[unknown]") == 0)
        *frame.symbol = '\0';
    return frame;
}
