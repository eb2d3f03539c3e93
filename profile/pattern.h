/* A POSIX extended regex that a user typed to pick functions or threads. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Whether `text` is one. */
bool pattern_check(const char *text, struct error *error);

/* Each gives a flag for every function, or every string id, and the caller frees it. A function
 * matches by its name, its symbol or an alias. Only what the samples use counts: if none of that
 * matches, they fail and suggest near names. */
bool *pattern_find_functions(const char *text, const struct profile *profile, struct error *error);
bool *pattern_find_threads(const char *text, const struct profile *profile, struct error *error);
