/* Reads a saved profile of any format, plain or gzipped, which it tells by the content. */
#pragma once

#include "base/error.h"
#include "profile/formats/read_options.h"

/* `name` is for messages. The caller closes `fd`. */
struct profile *saved_read_with(int fd, const char *name, const struct read_options *options,
                                const struct warner *warner, struct error *error);

static inline struct profile *saved_read(int fd, const char *name,
                                         const struct folded_options *folded,
                                         const struct warner *warner, struct error *error)
{
    return saved_read_with(fd, name, &(struct read_options){.folded = *folded}, warner, error);
}
