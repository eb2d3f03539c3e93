/* A log of backtraces from gdb, eu-stack or pstack. Each thread's backtrace is one sample. Other
 * lines are passed over, as such a log is full of dates, variables and the tools' own remarks. */
#pragma once

#include "profile/formats/read_options.h"

bool backtraces_recognises(const char *line);

/* Fills an empty profile. */
bool backtraces_read(struct input_stream *input, const struct read_options *options,
                     struct profile *profile, const struct warner *warner, struct error *error);
