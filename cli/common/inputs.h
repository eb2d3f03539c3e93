/* The saved profiles and daemons' directories that a command was asked to read. */
#pragma once

#include <argp.h>

#include "cli/common/selection.h"
#include "profile/formats/folded.h"
#include "symbolize/debug_files/debug_search.h"

struct inputs {
    char **paths; /* borrowed; "-" is standard input, as is an empty list */
    size_t count;
    struct selection selection;
    struct view_options view;
    struct folded_options folded;
    const char *event; /* NULL for each input's usual one */
    struct debug_search debug;
};

/* An argp child for INPUT..., the selection, the view options and the debug options, whose input is
 * a zeroed `struct inputs`. No INPUT is a usage error if standard input is a terminal. */
extern const struct argp inputs_argp;

/* Reads, merges and names, but leaves profile_filter() to the caller. Fails if any input cannot
 * serve an option. To read only some of the paths, pass a copy with other `paths` and `count`.
 * `extent` gets the windows that were read, if every input is a directory, and is zeroed otherwise.
 */
struct profile *inputs_read(const struct inputs *inputs, struct time_range *extent,
                            struct error *error);

bool inputs_is_directory(const char *path);

void inputs_clear(struct inputs *inputs);
