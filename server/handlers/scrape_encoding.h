/* Writes a scrape so that collectors accept it and add it up rightly. Pyroscope rejects a whole
 * profile that is over its limits, and Parca takes count × period for the time. */
#pragma once

#include "profile/formats/pprof.h"

/* Changes the profile's samples, but not any target's time in any state. A target's samples must
 * be together. `seed` varies the rounding of counts from one scrape to the next. */
void scrape_encoding_write(FILE *stream, struct profile *profile, const struct pprof_scrape *scrape,
                           uint64_t seed);
