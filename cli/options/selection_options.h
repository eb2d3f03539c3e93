/* --since, --until and --process. */
#pragma once

#include <argp.h>

#include "cli/common/selection.h"

/* An argp child whose input is a zeroed `struct selection`. */
extern const struct argp selection_argp;

/* For option parsers: FROM..TO, where either may be missing, or exit with a usage error. */
struct time_cut selection_parse_range(struct argp_state *state, const char *option,
                                      const char *text, int64_t now);
