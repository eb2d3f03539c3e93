/* The options of every command that shows or writes stacks. */
#pragma once

#include <argp.h>

#include "profile/view.h"

/* An argp child whose input is a zeroed `struct view_options`. A bad pattern is a usage error. */
extern const struct argp view_options_argp;

/* For --frames, which dump has too. */
#define VIEW_OPTIONS_FRAMES_HELP                                                                \
    "mixed: a language's frames in place of its runtime's, with other native calls (default); " \
    "native: native frames only; language: the language's only; all: every frame"
error_t view_options_parse_frames(struct argp_state *state, const char *text,
                                  enum frames_choice *choice);
