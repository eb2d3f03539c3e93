/* Two sides, function by function. Shares are compared, so length and rate don't matter.
 *
 * With one run a side, noise is the spread between its blocks of time. With more, it is the spread
 * between runs, and a side's figures are means over its runs. */
#pragma once

#include "profile/view_diff.h"
#include "report/shares.h"

enum { BEFORE, AFTER };

struct change {
    const char *name;                  /* borrowed from a view */
    struct estimate total[2], self[2]; /* shares, BEFORE and AFTER; a mean has no variance */
    double spread;       /* of the total share between runs, as a standard deviation; or NAN */
    bool is_significant; /* the total share moved by more than noise explains */
};

struct comparison_side {
    size_t runs, empty_runs; /* a run with no samples has no shares */
    double samples;
    double time;            /* nanoseconds, summed over threads; NAN if the input has only counts */
    const char *untestable; /* why its noise is unknown, to follow its name; or NULL */
};

struct comparison {
    struct comparison_side sides[2];
    struct change *changes; /* array: the significant first, then by the size of the change */
    bool is_between_runs;
    enum view_mode mode;
    bool counts_faults;
    struct unit unit;     /* of `samples`, which all the runs have */
    const char *warning;  /* a sentence about the inputs, which the caller may set */
    bool mixes_cpu_times; /* only some of the runs count queued time as CPU time */
};

struct comparison comparison_of(const struct view *before, const struct view *after);
struct comparison comparison_of_runs(struct view_runs before, struct view_runs after);
void comparison_clear(struct comparison *comparison);

static inline size_t comparison_runs_with_samples(const struct comparison_side *side)
{
    return side->runs - side->empty_runs;
}

static inline bool comparison_is_tested(const struct comparison *comparison)
{
    return !comparison->sides[BEFORE].untestable && !comparison->sides[AFTER].untestable;
}

static inline double change_in(const struct estimate shares[2])
{
    return shares[AFTER].value - shares[BEFORE].value;
}

/* "new", "vanished", or NULL if both views have samples of it. */
const char *change_presence(const struct change *change);
