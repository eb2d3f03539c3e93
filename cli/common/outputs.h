/* The files that a command was asked to write, and the table of their formats. */
#pragma once

#include <argp.h>

#include "profile/view.h"

struct format;
struct flamegraph_options;

/* The format that --format calls `name`, or NULL. */
const struct format *format_named(const char *name);

struct output {
    char *path; /* "-" is standard output */
    const struct format *format;
    const struct flamegraph_options *style; /* for an SVG; NULL for the defaults */
};

struct outputs {
    struct output *files;        /* array */
    const struct format *chosen; /* by --format, or NULL */
};

/* An argp child for -o and --format, whose input is a zeroed `struct outputs`. When parsing ends
 * every file has a format; a name that implies none is a usage error. */
extern const struct argp outputs_argp;

/* Adds a file whose name has a known ending. */
void outputs_add(struct outputs *outputs, const char *path);

/* Whether every file can be written: asked before the work that would be lost. */
bool outputs_check(const struct outputs *outputs, struct error *error);

/* The first in the format that --format calls `format`, or NULL. */
const struct output *outputs_find(const struct outputs *outputs, const char *format);

/* Fails if one is a trace, and `profile` does not keep the order of its samples. */
bool outputs_check_order(const struct outputs *outputs, const struct profile *profile,
                         struct error *error);

/* Fails if one is pprof, and `profile` is past the limits for reading that back. */
bool outputs_check_readable(const struct outputs *outputs, const struct profile *profile,
                            struct error *error);

/* Writes one file, whole or not at all. */
bool output_write(const struct output *output, const struct view *view, struct error *error);

/* For a recording whose output cannot be written: saves the samples as a pprof file called `stem`,
 * in a new temporary folder, and prints its path. */
bool outputs_save_elsewhere(const struct view *view, const char *stem);

void outputs_clear(struct outputs *outputs);
