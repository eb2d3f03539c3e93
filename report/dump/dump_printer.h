/* The stream, dump and style that all parts of the text report write with. */
#pragma once

#include "report/dump/findings.h"
#include "report/dump_report.h"

struct dump_printer {
    FILE *stream;
    const struct dump *dump;
    struct dump_style style;
    const struct findings *findings;
    bool *has_paragraph; /* whether one has been started */
};

/* Writes a blank line, unless this is the first paragraph. */
void dump_printer_start_paragraph(const struct dump_printer *printer);

enum emphasis { EMPHASIS_BOLD, EMPHASIS_FAINT, EMPHASIS_ALARM };

PRINTF_LIKE(3)
void dump_printer_print(const struct dump_printer *printer, enum emphasis emphasis,
                        const char *format, ...);

/* How many of `count` things to list, given a `limit` that --full lifts. One over the limit
 * is listed too, since "and 1 more" would take as much room. */
static inline size_t dump_printer_limit(const struct dump_printer *printer, size_t count,
                                        size_t limit)
{
    return printer->style.full || count <= limit + 1 ? count : limit;
}
