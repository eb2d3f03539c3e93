/* A buffered reader of a saved profile, which gunzips it if need be. The first block can be
 * examined to choose a format, even if the input is a pipe. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* For the formats that are read whole. */
enum { INPUT_LIMIT_MIB = 256 };

struct input_stream {
    const char *name; /* for messages; borrowed */
    char *bytes;      /* array: what was read so far; a reader may remove what it has used */
    bool has_ended;
    struct gzFile_s *file;
};

/* The caller closes `fd`, and clears the source even after a failure. */
bool input_stream_open(struct input_stream *input, int fd, const char *name, struct error *error);
void input_stream_clear(struct input_stream *input);

/* Appends the next block, which is a short one only at the end. */
bool input_stream_read_more(struct input_stream *input, struct error *error);

bool input_stream_read_all(struct input_stream *input, struct error *error);
