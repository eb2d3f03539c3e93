#include "profile/statistics.h"

#include <math.h>

#include "base/array.h"
#include "base/scope.h"

#define FALSE_ALARM_RATE 0.05

/* Shares this close differ only by rounding. */
#define SAME_SHARE 1e-9

struct estimate estimate_ratio(const double *parts, const double *wholes, size_t blocks)
{
    double part = 0, whole = 0, used = 0, spread = 0;
    for (size_t i = 0; i < blocks; i++) {
        part += parts[i];
        whole += wholes[i];
        used += wholes[i] > 0;
    }
    double share = whole > 0 ? part / whole : 0;
    if (used < FEWEST_BLOCKS)
        return (struct estimate){share, NAN, 0};
    for (size_t i = 0; i < blocks; i++)
        spread += pow(parts[i] - share * wholes[i], 2);
    return (struct estimate){share, spread * used / (used - 1) / (whole * whole), used - 1};
}

/* The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22), which
 * converges quickly on this side of the mean. */
static double incomplete_beta_below_mean(double a, double b, double x)
{
    enum { TERMS = 64 };
    double fraction = 1;
    for (int term = TERMS; term > 0; term--) {
        int m = term / 2;
        double numerator = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        fraction = 1 + numerator * x / ((a + term - 1) * (a + term)) / fraction;
    }
    return exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / a / fraction;
}

/* The chance that Student's t is further than `t` from zero. */
static double both_tails(double t, double freedom)
{
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);
    return x < (a + 1) / (a + b + 2) ? incomplete_beta_below_mean(a, b, x)
                                     : 1 - incomplete_beta_below_mean(b, a, 1 - x);
}

/* The 97.5th percentile of t, by its expansion about the normal one: within 0.2% from 3 degrees. */
static double critical_t(double freedom)
{
    static const double terms[] = {1.959964, 2.372271, 2.822499, 2.555850, 1.589534};
    double t = 0;
    for (size_t i = COUNT_OF(terms); i-- > 0;)
        t = t / freedom + terms[i];
    return t;
}

double estimate_error(struct estimate estimate)
{
    return isnan(estimate.variance) ? NAN : critical_t(estimate.freedom) * sqrt(estimate.variance);
}

double estimate_compare(struct estimate first, struct estimate second)
{
    double variance = first.variance + second.variance, gap = fabs(first.value - second.value);
    if (isnan(variance))
        return NAN;
    if (gap < SAME_SHARE || variance < SAME_SHARE * SAME_SHARE)
        return gap < SAME_SHARE;
    double freedom =
        variance * variance /
        (pow(first.variance, 2) / first.freedom + pow(second.variance, 2) / second.freedom);
    return both_tails(gap / sqrt(variance), freedom);
}

void run_shares_add(struct run_shares *runs, double share, double variance)
{
    double distance = share - runs->mean;
    runs->mean += distance / ++runs->count;
    runs->squares += distance * (share - runs->mean);
    runs->sampling_noise += variance;
}

/* The sides are pooled, since an unchanged program has one spread, and a side of one run has none
 * of its own. A few runs may agree by luck, so the spread is never taken as less than sampling
 * gives. */
double run_shares_spread(const struct run_shares sides[2])
{
    double count = sides[0].count + sides[1].count;
    if (!sides[0].count || !sides[1].count || count < 3)
        return NAN;
    return sqrt(fmax((sides[0].squares + sides[1].squares) / (count - 2),
                     (sides[0].sampling_noise + sides[1].sampling_noise) / count));
}

double run_shares_compare(const struct run_shares sides[2])
{
    double spread = run_shares_spread(sides);
    if (isnan(spread))
        return NAN;
    struct estimate gap = {sides[1].mean - sides[0].mean,
                           spread * spread * (1 / sides[0].count + 1 / sides[1].count),
                           sides[0].count + sides[1].count - 2};
    return estimate_compare(gap, (struct estimate){.freedom = 1});
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

void statistics_mark_significant(const double *chances, size_t count, bool *significant)
{
    SCOPED(array_free) double *sorted = NULL;
    for (size_t i = 0; i < count; i++)
        if (!isnan(chances[i]))
            arrput(sorted, chances[i]);
    array_sort(sorted, by_value);
    double largest = -1;
    for (size_t i = 0;
         i < arrlenu(sorted) && sorted[i] * (double)(arrlenu(sorted) - i) <= FALSE_ALARM_RATE; i++)
        largest = sorted[i];
    for (size_t i = 0; i < count; i++)
        significant[i] = chances[i] <= largest;
}
