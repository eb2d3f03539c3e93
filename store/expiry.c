#include "store/expiry.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"

/* Smaller differences are not steps: we may be preempted between reading the two clocks. NTP's
 * slewing moves both alike. */
#define SMALLEST_STEP SECOND

/* What the wall clock would say now, had it not stepped since `then`. */
static int64_t unstepped(struct clocks then, struct clocks now)
{
    return then.wall + (now.steady - then.steady);
}

bool expiry_advance(struct expiry *expiry, struct clocks now)
{
    bool has_stepped =
        expiry->last.wall && llabs(now.wall - unstepped(expiry->last, now)) >= SMALLEST_STEP;
    if (has_stepped)
        arrput(expiry->before_steps, expiry->last);
    while (arrlenu(expiry->before_steps) > 0 &&
           now.steady - expiry->before_steps[0].steady > expiry->keep)
        arrdel(expiry->before_steps, 0);
    expiry->last = now;
    return has_stepped;
}

void expiry_assume_step(struct expiry *expiry, int64_t from, int64_t to)
{
    arrput(expiry->before_steps,
           ((struct clocks){from, expiry->last.steady - (expiry->last.wall - to)}));
}

int64_t expiry_cutoff(const struct expiry *expiry)
{
    int64_t earliest = expiry->last.wall;
    array_each(before, expiry->before_steps)
        earliest = MIN(earliest, unstepped(*before, expiry->last));
    return earliest - expiry->keep;
}

void expiry_clear(struct expiry *expiry)
{
    arrfree(expiry->before_steps);
}
