/* The saved profiles that a command was asked to read. */
#pragma once

#include <argp.h>

#include "profile/formats/folded.h"
#include "symbolize/debug_search.h"

struct inputs {
    char **paths; /* borrowed; "-" is standard input, as is an empty list */
    size_t count;
    struct view_options view;
    struct folded_options folded;
    struct debug_search debug;
};

/* An argp child for INPUT..., the view options and the debug options, whose input is a zeroed
 * `struct inputs`. No INPUT is a usage error if standard input is a terminal. */
extern const struct argp inputs_argp;

/* Reads, merges, names and filters. Fails if any input cannot serve a view option. To read only
 * some of the paths, pass a copy with other `paths` and `count`. */
struct profile *inputs_load(const struct inputs *inputs, struct error *error);

/* The same with no options. */
struct profile *inputs_read(char *const *paths, size_t count, struct error *error);

void inputs_clear(struct inputs *inputs);
