#include "profile/formats/text_lines.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* gdb colours its frames on a terminal, and script(1) keeps that. Gives the new end. */
static char *remove_colours(char *start, char *end)
{
    char *kept = memchr(start, '\033', (size_t)(end - start));
    if (!kept)
        return end;
    *end = '\0';
    for (const char *at = kept; at < end;) {
        size_t size = text_starts_with(at, "\033[") ? 2 + strspn(at + 2, TEXT_DIGITS ";?") : 0;
        if (size && isalpha((unsigned char)at[size]))
            at += size + 1;
        else
            *kept++ = *at++;
    }
    return kept;
}

char *text_line_trim(char *start, char *end)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    end = remove_colours(start, end);
    while (end > start && (end[-1] == ' ' || end[-1] == '\t' || end[-1] == '\r'))
        end--;
    *end = '\0';
    return text_line_skip(start, byte_order_mark);
}

bool text_lines_read(struct input_stream *input, void (*take)(void *context, char *line),
                     void *context, struct error *error)
{
    for (size_t searched = 0;;) {
        if (input->has_ended)
            arrput(input->bytes, '\n');
        char *start = input->bytes, *end = start + arrlenu(input->bytes);
        for (char *next = start + searched; (next = memchr(next, '\n', (size_t)(end - next)));
             start = ++next)
            for (char *rest = text_line_trim(start, next); rest;) {
                char *line = strsep(&rest, "\r"); /* a lone CR ends a line too */
                take(context, rest ? text_line_trim(line, rest - 1) : line);
            }
        if (input->has_ended)
            return true;
        if (start > input->bytes)
            arrdeln(input->bytes, 0, (size_t)(start - input->bytes));
        searched = arrlenu(input->bytes);
        if (searched > (size_t)TEXT_LINE_LIMIT_MIB << 20)
            return error_set(error, "%s has a line of over %d MiB, which is the limit", input->name,
                             TEXT_LINE_LIMIT_MIB);
        if (!input_stream_read_more(input, error))
            return false;
    }
}

char *text_line_find_last(char *line, const char *part)
{
    size_t size = strlen(part);
    for (char *at = line + strlen(line); (at = memrchr(line, *part, (size_t)(at - line)));)
        if (strncmp(at, part, size) == 0)
            return at;
    return NULL;
}

int32_t text_line_id(const char *text)
{
    long long id = strtoll(text, NULL, 10);
    return id > 0 && id <= INT32_MAX ? (int32_t)id : 0;
}

uint32_t text_line_cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, TEXT_DIGITS)])
        return 0;
    *colon = '\0';
    return (uint32_t)text_line_id(colon + 1);
}
