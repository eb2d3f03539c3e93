/* Reads a saved profile of any format, plain or gzipped, which it tells by the content. */
#pragma once

#include "base/error.h"
#include "profile/formats/folded.h"

/* `name` is for messages. The caller closes `fd`. */
struct profile *saved_read(int fd, const char *name, const struct warner *warner,
                           struct error *error);

/* The same, saying how folded text is to be read. */
struct profile *saved_read_as(int fd, const char *name, const struct folded_options *folded,
                              const struct warner *warner, struct error *error);
