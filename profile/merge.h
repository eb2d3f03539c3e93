/* Joins profiles into one, each at a cost that grows only with its own size.
 *
 * Weights are time, so they add up whatever the periods; the result has the shortest. A bare count
 * beside timed samples stands for one such period. Each profile's blocks follow on from those
 * before it. The start is the earliest, and the duration is the sum, unless one is unknown. The
 * command is kept if all that have one agree. The order of the samples is lost. A zeroed merge is
 * empty. */
#pragma once

#include "profile/profile.h"

struct merge {
    struct profile *timed, *bare; /* NULL until there is one of the kind */
    uint32_t last_block;
    bool commands_differ;
};

/* Takes the profile, whose unit must agree with the others': see profile_units_agree(). */
void merge_add(struct merge *merge, struct profile *profile);

/* Gives the result, which may have no samples, and leaves the merge empty. */
struct profile *merge_finish(struct merge *merge);

void merge_clear(struct merge *merge);
