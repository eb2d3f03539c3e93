/* The options of every command that shows or writes stacks. */
#pragma once

#include <argp.h>

#include "profile/view.h"

/* An argp child whose input is a zeroed `struct view_options`. A bad pattern is a usage error. */
extern const struct argp view_options_argp;
