/* The options of every command that names code: where else to look for debug files. */
#pragma once

#include <argp.h>

#include "symbolize/debug_files/debug_search.h"

/* An argp child whose input is a zeroed `struct debug_search`. A folder that cannot be read, or
 * --debuginfod without what it needs, is a usage error. */
extern const struct argp debug_options_argp;

void debug_options_clear(struct debug_search *search);
