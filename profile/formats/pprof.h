/* pprof's gzipped protocol buffer: the native format. docs/formats.md says where everything goes.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* Writes the samples and only what they refer to. Equal profiles give equal bytes. */
void pprof_write(FILE *stream, const struct profile *profile);

/* Whether these first bytes of a file, gunzipped, are pprof's rather than text. */
bool pprof_recognises(const char *bytes, size_t size);

/* Fills a new profile from a whole gunzipped file. The error gives only the cause. */
bool pprof_read(const char *bytes, size_t size, struct profile *profile, struct error *error);
