/* The error of a share, and whether two shares differ.
 *
 * Samples are not independent: threads move in step, and a stack lasts for many ticks. Consecutive
 * blocks of time are nearly independent, so errors come from the variance between blocks (the
 * method of batch means). Separate runs differ by more than that, as the machine's state moves
 * their shares, so with several runs each counts as one observation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With fewer blocks than this there are no errors. */
enum { FEWEST_BLOCKS = 4 };

struct estimate {
    double value;
    double variance; /* NAN if it is unknown */
    double freedom;  /* degrees of freedom */
};

/* The sum of `parts` over the sum of `wholes`, each with a value for every block. */
struct estimate estimate_ratio(const double *parts, const double *wholes, size_t blocks);

/* Half the width of the 95% interval; NAN if it is unknown. */
double estimate_error(struct estimate estimate);

/* The p-value of the difference, by Welch's t-test; NAN if it is unknown. */
double estimate_compare(struct estimate first, struct estimate second);

/* A share in separate runs, summed up. A zeroed one has no runs. */
struct run_shares {
    double count, mean;
    double squares;        /* of the distances from the mean */
    double sampling_noise; /* the sum of the runs' own variances */
};

void run_shares_add(struct run_shares *runs, double share, double variance);

/* The standard deviation of one run's share, from both sides together. NAN unless there are three
 * runs in all, and one on each side. */
double run_shares_spread(const struct run_shares sides[2]);

/* The p-value of the difference of the means, by Student's t-test; NAN if it is unknown. */
double run_shares_compare(const struct run_shares sides[2]);

/* Marks the p-values that are significant by Holm's method, at a family-wise error rate of 5%. NAN
 * is never marked. */
void statistics_mark_significant(const double *chances, size_t count, bool *significant);
