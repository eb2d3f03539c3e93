/* From glibc 2.41, every call that can block goes through the same few functions. As leaves, they
 * would add up all of a program's waits under one name, so their time goes to their callers. */
#pragma once

#include "profile/profile.h"

/* An array that says of each location whether it is in one of them; NULL if none is. Only modules
 * with a build id count, so that other tools' text is drawn as it is. */
bool *call_helpers_find(const struct profile *profile);

/* The stack without those. One stays if its caller is missing, as after a tail call. It may borrow
 * from `scratch`, an array, as `stack` may. */
struct profile_stack call_helpers_remove(const struct profile *profile, const bool *is_helper,
                                         struct profile_stack stack, uint32_t **scratch);
