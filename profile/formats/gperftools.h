/* The CPU profile of gperftools, from a 64-bit machine of our byte order: words, and then the text
 * of the process's maps. It has addresses and no names. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

bool gperftools_recognises(const char *bytes, size_t size);

/* Fills a new profile from a whole file. The error gives only the cause. */
bool gperftools_read(const char *bytes, size_t size, struct profile *profile, struct error *error);
