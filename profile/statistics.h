/* The error of a share, and whether two shares differ.
 *
 * Samples are not independent: threads move in step, and a stack lasts for many ticks. So errors
 * come from the spread between consecutive blocks of time, which nearly are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With fewer blocks than this there are no errors. */
enum { FEWEST_BLOCKS = 4 };

struct estimate {
    double value;
    double variance; /* NAN if it is unknown */
    double freedom;  /* degrees of it */
};

/* The sum of `parts` over the sum of `wholes`, each with a value for every block. */
struct estimate estimate_ratio(const double *parts, const double *wholes, size_t blocks);

/* Half the width of the 95% interval; NAN if it is unknown. */
double estimate_error(struct estimate estimate);

/* Welch's test: the chance of so large a difference if there is none; NAN if it is unknown. */
double estimate_compare(struct estimate first, struct estimate second);

/* Holm's method: marks chances so that, where nothing differs, any is marked at most 5% of the
 * time. NAN is never marked. */
void statistics_mark_significant(const double *chances, size_t count, bool *significant);
