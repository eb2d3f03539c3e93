/* Lends the calling thread a real-time priority, that of a thread which it holds stopped. */
#pragma once

#include "base/scheduling.h"

/* Zero it to start. */
struct priority_inheritance {
    unsigned inherited;                       /* or 0 */
    struct scheduling own;                    /* to go back to */
    unsigned highest_allowed, lowest_refused; /* priorities that were tried; or 0 */
};

/* Runs at `priority`, or at its own if that is higher or `priority` is 0. False if the kernel
 * refuses. Safe in a signal handler. */
bool priority_inheritance_set(struct priority_inheritance *state, unsigned priority);

/* Whether the kernel would allow it. May try, with signals blocked meanwhile. */
bool priority_inheritance_allows(struct priority_inheritance *state, unsigned priority);
