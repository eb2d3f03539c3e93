/* Lines of the summary that each have a sentence, and a location in a column beside it. */
#pragma once

#include <stdio.h>

struct text_row {
    char *sentence, *location; /* owned; the location may be "" */
};

/* `rows` is an array. A location that does not fit goes on the next line. */
void text_rows_write(FILE *stream, int indent, const struct text_row *rows);

void text_rows_free(struct text_row **rows);
