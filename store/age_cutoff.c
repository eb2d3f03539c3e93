#include "store/age_cutoff.h"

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

bool age_cutoff_advance(struct age_cutoff *cutoff, struct clocks now)
{
    bool has_stepped =
        cutoff->last.wall && llabs(now.wall - unstepped(cutoff->last, now)) >= SMALLEST_STEP;
    if (has_stepped)
        arrput(cutoff->before_steps, cutoff->last);
    while (arrlenu(cutoff->before_steps) > 0 &&
           now.steady - cutoff->before_steps[0].steady > cutoff->keep)
        arrdel(cutoff->before_steps, 0);
    cutoff->last = now;
    return has_stepped;
}

void age_cutoff_assume_step(struct age_cutoff *cutoff, int64_t from, int64_t to)
{
    arrput(cutoff->before_steps,
           ((struct clocks){from, cutoff->last.steady - (cutoff->last.wall - to)}));
}

int64_t age_cutoff_time(const struct age_cutoff *cutoff)
{
    int64_t earliest = cutoff->last.wall;
    array_each(before, cutoff->before_steps)
        earliest = MIN(earliest, unstepped(*before, cutoff->last));
    return earliest - cutoff->keep;
}

void age_cutoff_clear(struct age_cutoff *cutoff)
{
    arrfree(cutoff->before_steps);
}
