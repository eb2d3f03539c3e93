/* Narrows two profiles that are to be compared. */
#pragma once

#include "profile/view.h"

/* As profile_filter() on each, but a pattern need match in only one: the function may be what a
 * change removed. An error starts with the profile's entry in `names`. */
bool filter_pair(struct profile *const profiles[2], char *const names[2],
                 const struct view_options *options, struct error *error);
