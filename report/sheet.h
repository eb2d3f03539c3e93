/* What the reports on a profile share: options, the heading, columns of shares, and notes. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "report/shares.h"

enum { SHEET_WIDTH = 100 };

/* Text leaves out rows under this share of its subject, unless told otherwise. */
#define SHEET_USUAL_MIN 0.005

struct sheet_options {
    bool json, colour;
    double min; /* rows under this share of all samples are summed up; negative if not given */
};

struct sheet {
    FILE *stream;
    const struct view *view;
    struct blocks blocks;
    struct sheet_options options;
};

enum sheet_ink { SHEET_PLAIN, SHEET_BOLD, SHEET_FAINT };

PRINTF_LIKE(3)
void sheet_print(const struct sheet *sheet, enum sheet_ink ink, const char *format, ...);

/* The least share that gets a row, in a report whose subject has the share `subject`. */
double sheet_min(const struct sheet *sheet, double subject);

/* Whether a share is under `min` by more than rounding. */
static inline bool sheet_is_under(double share, double min)
{
    return share < min * (1 - 1e-9);
}

/* What was sampled, and a blank line. */
void sheet_write_heading(const struct sheet *sheet);

/* A column's title, and a cell in it such as " 12.5% ±0.8  ". Each gives the width that it took. */
int sheet_write_title(const struct sheet *sheet, const char *title);
int sheet_write_share(const struct sheet *sheet, struct estimate share);

/* Ends a row that has `room` columns left with a name, and a remark that starts after `column` if
 * it can. A name that is too long loses its middle. */
void sheet_write_name(const struct sheet *sheet, enum sheet_ink ink, const char *name,
                      const char *remark, int column, int room);

/* A paragraph, cleaned and wrapped. */
PRINTF_LIKE(2) void sheet_write_note(const struct sheet *sheet, const char *format, ...);

/* A blank line, what the errors mean or why there are none, and how to name unnamed code. */
void sheet_write_footer(const struct sheet *sheet);

/* A share, and its error or null, in samples. */
json_t *sheet_json_samples(const struct sheet *sheet, struct estimate share);
json_t *sheet_json_error(const struct sheet *sheet, struct estimate share);

/* Writes an object with the heading's facts, the members of `more`, and last a list called `key`.
 * Rows go out one at a time, so a long list is never held. Both take over the value given. */
void sheet_json_begin(const struct sheet *sheet, json_t *more, const char *key);
void sheet_json_row(const struct sheet *sheet, size_t index, json_t *row);
void sheet_json_end(const struct sheet *sheet);
