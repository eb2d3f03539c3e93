/* Two views, function by function. Shares are compared, so length and rate don't matter. */
#pragma once

#include "report/shares.h"

enum { BEFORE, AFTER };

struct change {
    const char *name;                  /* borrowed from a view */
    struct estimate total[2], self[2]; /* shares, BEFORE and AFTER */
    bool is_significant;               /* the total share moved by more than noise explains */
};

struct comparison_side {
    double samples;
    double time;            /* nanoseconds, summed over threads; NAN if the input has only counts */
    const char *untestable; /* why its noise is unknown, to follow its name; or NULL */
};

struct comparison {
    struct comparison_side sides[2];
    struct change *changes; /* array: the significant first, then by the size of the change */
};

struct comparison comparison_of(const struct view *before, const struct view *after);
void comparison_clear(struct comparison *comparison);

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
