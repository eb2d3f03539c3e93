/* The options of `report --annotate`. */
#pragma once

#include <argp.h>

#include "report/annotate.h"

/* An argp child whose input is a zeroed `struct annotate_options`. The caller frees its
 * `source_directories` with arrfree(). */
extern const struct argp annotate_options_argp;
