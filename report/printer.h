/* Output that the reports on a profile share: the heading, columns of shares, notes and JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "report/shares.h"
#include "report/slow/diagnosis.h"

enum { PRINTER_WIDTH = 100 };

/* Without --min, text leaves out rows under this fraction of what the report covers. */
#define PRINTER_DEFAULT_MIN 0.005

struct printer_options {
    bool json, colour;
    double min; /* rows under this share of all samples are summed up; negative if not given */
};

struct printer {
    FILE *stream;
    const struct view *view;
    struct blocks blocks;
    struct printer_options options;
    const struct finding *findings; /* array */
};

enum printer_style { PRINTER_PLAIN, PRINTER_BOLD, PRINTER_FAINT };

PRINTF_LIKE(3)
void printer_printf(const struct printer *printer, enum printer_style style, const char *format,
                    ...);

/* The least share that gets a row, in a report that covers the share `covered` of all samples. */
double printer_min(const struct printer *printer, double covered);

/* Whether a share is under `min` by more than rounding. */
static inline bool printer_is_under(double share, double min)
{
    return share < min * (1 - 1e-9);
}

/* What was sampled and what it used, and a blank line. */
void printer_write_heading(const struct printer *printer);

/* A column's title, and a cell in it such as " 12.5% ±0.8  ". Each gives the width that it took. */
int printer_write_title(const struct printer *printer, const char *title);
int printer_write_share(const struct printer *printer, struct estimate share);

/* Ends a row that has `room` columns left with a name, and a remark that starts after `column` if
 * it can. A name that is too long loses its middle. */
void printer_write_name(const struct printer *printer, enum printer_style style, const char *name,
                        const char *remark, int column, int room);

/* A paragraph, cleaned and wrapped. */
PRINTF_LIKE(2) void printer_write_note(const struct printer *printer, const char *format, ...);

/* A blank line, what the errors mean or why there are none, and how to name unnamed code. */
void printer_write_footer(const struct printer *printer);

/* Sets the keys "unit" and "quantity", which say what the amounts count. */
void printer_json_add_unit(json_t *object, const struct unit *unit, bool counts_faults);

/* A share, and its error or null, in samples or the profile's unit. */
json_t *printer_json_samples(const struct printer *printer, struct estimate share);
json_t *printer_json_error(const struct printer *printer, struct estimate share);

/* Writes an object with the heading's facts, the members of `more`, and last a list called `key`.
 * Rows go out one at a time, so a long list is never held. Both take over the value given. */
void printer_json_begin(const struct printer *printer, json_t *more, const char *key);
void printer_json_row(const struct printer *printer, size_t index, json_t *row);
void printer_json_end(const struct printer *printer);
