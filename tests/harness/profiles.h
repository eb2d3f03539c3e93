/* Profiles for the tests of formats and merging. A failure fails the test. */
#pragma once

#include "profile/profile.h"

/* A profile in which every field has a value. */
struct profile *profiles_example(void);

/* All of its contents as text, to compare. It lasts until the test ends. */
char *profiles_describe(const struct profile *profile);

/* Saves it as pprof. */
void profiles_save(const struct profile *profile, const char *path);

/* Reads a file of any format. */
struct profile *profiles_load(const char *path);
