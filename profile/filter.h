/* Narrows a profile to the samples that were asked for. */
#pragma once

#include "profile/view.h"

/* Drops the samples that `mode`, `thread`, `focus` and `ignore` rule out. Patterns are POSIX
 * extended regexes; those on frames also match a function's aliases. With VIEW_BLAME they match the
 * holder's frames, and `thread` the waiter's name.
 *
 * Fails, leaving the profile as it was, if it cannot serve an option (a mode with no states) or if
 * a pattern matches nothing; the message then suggests near names. */
bool profile_filter(struct profile *profile, const struct view_options *options,
                    struct error *error);

/* The same on two profiles that are to be compared, but a pattern need match in only one: the
 * function may be what a change removed. An error starts with the profile's entry in `names`. */
bool filter_pair(struct profile *const profiles[2], char *const names[2],
                 const struct view_options *options, struct error *error);

/* Likewise for any number. */
bool filter_compared(struct profile *const *profiles, char *const *names, size_t count,
                     const struct view_options *options, struct error *error);
