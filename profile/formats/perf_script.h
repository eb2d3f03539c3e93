/* The text of `perf script`, read into the stacks and counts that stackcollapse-perf.pl would give:
 * only one event counts, a sample weighs its period, and a stack starts with its thread's name. */
#pragma once

#include "profile/formats/read_options.h"

bool perf_script_recognises(const char *line);

/* Fills an empty profile. Warns of bad lines and of other events. */
bool perf_script_read(struct input_stream *input, const struct read_options *options,
                      struct profile *profile, const struct warner *warner, struct error *error);
