#include "report/dump/dump_printer.h"

#include "base/memory.h"
#include "base/scope.h"

void dump_printer_print(const struct dump_printer *printer, enum emphasis emphasis,
                        const char *format, ...)
{
    static const char *const codes[] = {
        [EMPHASIS_BOLD] = "1", [EMPHASIS_FAINT] = "2", [EMPHASIS_ALARM] = "1;31"};
    SCOPED(pointer_free) char *text = MEMORY_FORMAT_REST(format);
    if (printer->style.colour)
        fprintf(printer->stream, "\033[%sm%s\033[0m", codes[emphasis], text);
    else
        fputs(text, printer->stream);
}

void dump_printer_start_paragraph(const struct dump_printer *printer)
{
    if (*printer->has_paragraph)
        fputc('\n', printer->stream);
    *printer->has_paragraph = true;
}
