/* Which modules have code with no name in a profile, and what would name it. */
#pragma once

#include "profile/language.h"

struct unnamed_module {
    const char *path, *build_id; /* raw bytes, borrowed from the profile */
    const char *remedy;
    double share; /* of all samples: those with at least one unnamed frame in this module */
};

/* An array, the largest share first. The caller frees it with arrfree(). */
struct unnamed_module *unnamed_find(const struct profile *profile, enum frames_choice frames);
