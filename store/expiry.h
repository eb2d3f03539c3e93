/* Says how old is too old, given a wall clock that may be wrong. A step forward adds to nobody's
 * age until `keep` has really passed, and by then all from before the step is too old anyway. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds: since 1970, and on a clock that never steps. */
struct clocks {
    int64_t wall, steady;
};

/* Start with only `keep` set. */
struct expiry {
    int64_t keep;
    struct clocks last;
    struct clocks *before_steps; /* array: the last reading before each recent step, oldest first */
};

/* Takes a reading. True if the wall clock has stepped since the last. */
bool expiry_advance(struct expiry *expiry, struct clocks now);

/* Takes it that the wall clock stepped between these times, before the first reading. */
void expiry_assume_step(struct expiry *expiry, int64_t from, int64_t to);

/* What ended before this time is too old. */
int64_t expiry_cutoff(const struct expiry *expiry);

void expiry_clear(struct expiry *expiry);
