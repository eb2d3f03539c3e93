/* Which part of a daemon's directory to read: --since, --until and --process. */
#pragma once

#include <argp.h>

#include "profile/profile.h"
#include "profile/store/listing.h"

struct selection {
    int64_t now;              /* what every "ago" of the command line counts from */
    struct store_range range; /* `target` is --process as it was typed */
    int32_t pid;              /* the same, if it is a number */
    bool has_one_block;       /* nothing will estimate errors from the result */

    /* Another part of the store, to be compared with this one, or NULL. A window that is in both
     * goes to the one that has more of it. */
    const struct store_range *rival;
};

/* An argp child whose input is a zeroed `struct selection`. */
extern const struct argp selection_argp;

/* For option parsers: FROM..TO, where either may be missing, or exit with a usage error. */
struct store_range selection_parse_range(struct argp_state *state, const char *option,
                                         const char *text, int64_t now);

/* From the start of the first window to the end of the last. Zeroed, it has none. */
struct extent {
    int64_t start, end;
    size_t windows;
};

/* Says on standard error what it read, and adds that to `extent`. Fails if there is nothing, and
 * tells what the store does have. */
struct profile *selection_read(const struct selection *selection, const char *directory,
                               struct extent *extent, struct error *error);

/* Narrows a profile that came from a file, where only a PID can choose. */
bool selection_apply(const struct selection *selection, struct profile *profile, const char *name,
                     struct error *error);
