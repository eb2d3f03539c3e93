/* The part of a single recording that --since and --until choose. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum moment_kind { MOMENT_OPEN, MOMENT_CLOCK, MOMENT_OFFSET };

struct moment {
    enum moment_kind kind;
    int64_t time;         /* nanoseconds since 1970, or since the recording's start */
    char time_of_day[32]; /* as it was typed, if it had no date: a recording supplies its own */
};

/* Zeroed, it keeps everything. */
struct time_cut {
    struct moment since, until;
};

static inline bool time_cut_is_given(const struct time_cut *cut)
{
    return cut->since.kind != MOMENT_OPEN || cut->until.kind != MOMENT_OPEN;
}

/* Such as "+2.5s to +4s", as options take them. The caller frees it. */
char *time_cut_show_offsets(int64_t since, int64_t until);

/* Cuts the profile. Fails if it keeps no order, or has nothing in that part. `name` is what the
 * user calls it. */
bool time_cut_apply(const struct time_cut *cut, struct profile *profile, const char *name,
                    struct error *error);
