/* Waiting time by the kind of wait. */
#pragma once

#include "profile/profile.h"

struct wait_times {
    double weights[WAIT_KIND_COUNT]; /* WAIT_NONE's is ignored */
};

struct wait_times wait_times_of(const struct profile *profile);

/* The largest `limit` kinds with their shares, as in "mutex 60%, sleep 35%, other 5%". Empty if no
 * kind was recorded. The caller frees it. */
char *wait_times_text(struct wait_times times, size_t limit);
