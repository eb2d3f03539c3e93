/* Reads a saved profile of any format, plain or gzipped, which it tells by the content. */
#pragma once

#include "base/error.h"
#include "profile/formats/folded.h"

/* `name` is for messages. The caller closes `fd`. */
struct profile *saved_read(int fd, const char *name, const struct folded_options *folded,
                           const struct warner *warner, struct error *error);
