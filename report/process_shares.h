/* The time of a profile by the names of its processes, where its samples have those. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

/* A table of those that ran, were queued, or waited in D state or for a lock; nothing if the
 * profile has no such names. Says whether it wrote any. */
bool process_shares_write(FILE *stream, const struct profile *profile, bool colour);

/* A list of all, busiest first. */
json_t *process_shares_json(const struct profile *profile);
