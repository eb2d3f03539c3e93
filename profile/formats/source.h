/* The bytes of a saved profile, gunzipped if need be. Its start can be looked at before a reader is
 * chosen, also where it comes through a pipe. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* For the formats that are read whole. */
enum { SOURCE_LIMIT_MIB = 256 };

struct source {
    const char *name; /* for messages; borrowed */
    char *bytes;      /* array: what was read so far; a reader may remove what it has used */
    bool has_ended;
    struct gzFile_s *file;
};

/* The caller closes `fd`, and clears the source even after a failure. */
bool source_open(struct source *source, int fd, const char *name, struct error *error);
void source_clear(struct source *source);

/* Appends the next block, which is a short one only at the end. */
bool source_read_more(struct source *source, struct error *error);

bool source_read_all(struct source *source, struct error *error);
