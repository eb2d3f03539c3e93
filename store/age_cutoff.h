/* Computes the age limit for --keep in a way that survives steps of the wall clock, so that a wrong
 * clock cannot wipe the store. A forward step is ignored until `keep` has passed on the monotonic
 * clock; by then every file from before the step has expired anyway. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds: since 1970, and on a clock that never steps. */
struct clocks {
    int64_t wall, steady;
};

/* Start with only `keep` set. */
struct age_cutoff {
    int64_t keep;
    struct clocks last;
    struct clocks *before_steps; /* array: the last reading before each recent step, oldest first */
};

/* Takes a reading. True if the wall clock has stepped since the last. */
bool age_cutoff_advance(struct age_cutoff *cutoff, struct clocks now);

/* Records a step of the wall clock from `from` to `to`, made before the first reading. */
void age_cutoff_assume_step(struct age_cutoff *cutoff, int64_t from, int64_t to);

/* What ended before this time is too old. */
int64_t age_cutoff_time(const struct age_cutoff *cutoff);

void age_cutoff_clear(struct age_cutoff *cutoff);
