#include "profile/formats/folded_line.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* Far above any real count, and low enough that sums stay finite. */
#define COUNT_LIMIT 1e18

static const char blanks[] = " \t\r", digits[] = "0123456789", byte_order_mark[] = "\xef\xbb\xbf";

static const char *trim_end(const char *start, const char *end)
{
    while (end > start && end[-1] && strchr(blanks, end[-1]))
        end--;
    return end;
}

/* Parses a whole number, the usual case, faster than strtod() (`make bench ONLY=svg`). */
static bool take_whole(const char *word, const char *end, double *count)
{
    if (end - word > DBL_DIG)
        return false;
    for (*count = 0; word < end && *word >= '0' && *word <= '9'; word++)
        *count = *count * 10 + (*word - '0');
    return word == end;
}

/* If the last word is a count, parses it and returns where the text before it ends; else NULL. */
static const char *take_count(const char *start, const char *end, const char *alphabet,
                              double *count)
{
    const char *word = end;
    while (word > start && word[-1] && strchr(alphabet, word[-1]))
        word--;
    if (word == start || word == end || !strchr(blanks, word[-1]))
        return NULL;
    if (take_whole(word, end, count))
        return trim_end(start, word);
    char *number_end;
    *count = strtod(word, &number_end);
    return number_end == end && *count >= 0 && *count <= COUNT_LIMIT ? trim_end(start, word) : NULL;
}

/* A sample's heading has a word such as "7545.150828:". */
static bool has_perf_time(const char *text)
{
    for (const char *space = text; (space = strchr(space, ' ')); space++) {
        const char *point = space + 1 + strspn(space + 1, digits);
        size_t places = *point == '.' ? strspn(point + 1, digits) : 0;
        if (point > space + 1 && places >= 6 && point[1 + places] == ':')
            return true;
    }
    return false;
}

/* A frame is indented, and reads "ADDRESS symbol (module)". */
static bool is_perf_frame(const char *start, const char *end)
{
    size_t size = strspn(start, "0123456789abcdef");
    return size > 0 && start[size] == ' ' && end[-1] == ')';
}

struct folded_line folded_line_parse(char *start, char *end)
{
    end -= end - trim_end(start, end);
    *end = '\0';
    if (strncmp(start, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    size_t indent = strspn(start, blanks);
    start += indent;
    bool has_callee = strchr(start, ';');
    /* A thread may be called "#1", so '#' starts a comment only before a space or with no ';'. */
    if (start == end || (*start == '#' && (start[1] == ' ' || !has_callee)))
        return (struct folded_line){.kind = FOLDED_NOTHING};

    struct folded_line line = {.kind = FOLDED_BAD, .start = start};
    if (strlen(start) == (size_t)(end - start))
        line.end = take_count(start, end, "0123456789.eE+-", &line.count);
    if ((!line.end || !has_callee) &&
        (has_perf_time(start) || (indent && is_perf_frame(start, end)))) {
        line.kind = FOLDED_PERF;
    } else if (line.end) {
        line.kind = FOLDED_STACK;
        line.shorter_end = take_count(start, line.end, "0123456789.", &line.earlier);
    }
    return line;
}
