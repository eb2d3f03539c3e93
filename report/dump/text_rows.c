#include "report/dump/text_rows.h"

#include <sys/param.h>

#include "base/array.h"

enum { GUTTER = 4, LINE_WIDTH = 100 };

static bool fits_beside(int column, const struct text_row *row)
{
    return column + GUTTER + (int)strlen(row->location) <= LINE_WIDTH;
}

void text_rows_write(FILE *stream, int indent, const struct text_row *rows)
{
    int column = 0;
    array_each(row, rows)
        if (fits_beside(indent + (int)strlen(row->sentence), row))
            column = MAX(column, indent + (int)strlen(row->sentence));
    array_each(row, rows) {
        int end = fprintf(stream, "%*s%s", indent, "", row->sentence);
        int start = end <= column && fits_beside(column, row) ? column : end;
        if (*row->location && fits_beside(start, row))
            fprintf(stream, "%*s", start + GUTTER - end, "");
        else if (*row->location)
            fprintf(stream, "\n%*s", indent + GUTTER, "");
        fprintf(stream, "%s\n", row->location);
    }
}

void text_rows_free(struct text_row **rows)
{
    array_each(row, *rows) {
        free(row->sentence);
        free(row->location);
    }
    arrfree(*rows);
}
