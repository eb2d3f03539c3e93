/* Reads a part of a daemon's directory or of a recording, and tells the user what that held. */
#pragma once

#include "cli/common/time_cut.h"
#include "profile/profile.h"
#include "store/time_range.h"

struct selection {
    int64_t now; /* what every "ago" of the command line counts from */
    struct time_cut times;
    const char *process; /* as it was typed, or NULL */
    int32_t pid;         /* the same, if it is a number */
    bool has_one_block;  /* nothing will estimate errors from the result */

    /* Another part of the store, to be compared with this one, or NULL. A window that is in both
     * goes to the one that has more of it. */
    const struct time_cut *other_times;
};

/* Says on standard error what it read, and adds that to `extent`. Fails if there is nothing, and
 * tells what the store does have. */
struct profile *selection_read(const struct selection *selection, const char *directory,
                               struct time_range *extent, struct error *error);

/* Narrows a profile that came from a file, where a process is chosen only by its PID. */
bool selection_apply(const struct selection *selection, struct profile *profile, const char *name,
                     struct error *error);
