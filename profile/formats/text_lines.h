/* The lines of a text input, and the small steps of parsing one. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "profile/formats/input_stream.h"

enum { TEXT_LINE_LIMIT_MIB = 64 };

#define TEXT_DIGITS "0123456789"
#define TEXT_HEX_DIGITS "0123456789abcdef"
#define TEXT_BLANKS " \t"

/* Gives `take` each line in turn, trimmed by text_line_trim(). It may change the line's bytes, and
 * must not keep them. Only one line and one block are in memory at a time. */
bool text_lines_read(struct input_stream *input, void (*take)(void *context, char *line),
                     void *context, struct error *error);

/* Makes a string of the bytes, with no BOM, no colours and no blanks or CR at its end. Overwrites
 * `*end`. */
char *text_line_trim(char *start, char *end);

/* The last occurrence of `part`, or NULL. */
char *text_line_find_last(char *line, const char *part);

/* If the text ends in ":NUMBER", cuts that off and gives the number; else 0. */
uint32_t text_line_cut_number(char *text);

/* What follows the prefix, or the whole line if it is not there. */
static inline char *text_line_skip(char *line, const char *prefix)
{
    return line + (strncmp(line, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
}

/* Cuts off the ending, if it is there. */
static inline bool text_line_cut(char *line, const char *ending)
{
    if (!text_ends_with(line, ending))
        return false;
    line[strlen(line) - strlen(ending)] = '\0';
    return true;
}

/* The process or thread id at the start of the text, or 0. */
int32_t text_line_id(const char *text);
