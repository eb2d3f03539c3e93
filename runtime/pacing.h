/* Keeps a costly read, such as a list of all threads, from being repeated too soon. Zero it to
 * start. */
#pragma once

#include <sys/param.h>

#include "base/duration.h"

struct pacing {
    int64_t began_at, rests_until;
};

/* False if it is too soon. */
static inline bool pacing_begin(struct pacing *pacing)
{
    int64_t now = clock_now();
    if (now < pacing->rests_until)
        return false;
    pacing->began_at = now;
    return true;
}

/* The next may begin after `rest` times as long as this one took, unless that was little. */
static inline void pacing_end(struct pacing *pacing, int rest)
{
    int64_t now = clock_now(), cheap = 300 * MICROSECOND;
    pacing->rests_until = now + rest * MAX(0, now - pacing->began_at - cheap);
}
