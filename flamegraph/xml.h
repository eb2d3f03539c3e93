/* Numbers, and text from outside, written into XML. */
#pragma once

#include <stdio.h>

/* Cleans and escapes any text. */
void xml_write(FILE *stream, const char *text);

/* Escapes clean text, ending it with an ellipsis if it has more than `room` columns. */
void xml_write_fitted(FILE *stream, const char *clean, int room);

/* As "%lu" would, but faster (`make bench ONLY=svg`). */
void xml_write_whole(FILE *stream, unsigned long number);

/* Likewise for "%.2f". */
void xml_write_hundredths(FILE *stream, double number);

/* Likewise for "%c%.15g": a number in a table, after a space or a line break. */
void xml_write_cell(FILE *stream, char separator, double number);

/* With a space before it. Writes nothing if the value is NULL or empty. */
void xml_write_attribute(FILE *stream, const char *name, const char *value);
