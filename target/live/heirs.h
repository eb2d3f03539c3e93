/* Which of the processes that we may not inspect could have an anonymous pipe.
 *
 * A pipe passes from its maker to that process's descendants. The maker is taken to be the nearest
 * common ancestor of those seen to have it, or an ancestor of that one if the pipe's owner says so.
 * A descriptor that was sent over a socket, or opened through /proc, is not accounted for. */
#pragma once

#include "target/live/open_files.h"

/* The family tree of all processes, read on first use. Start with a zeroed one. */
struct heirs {
    struct relative *all; /* array, by pid */
};

struct inherited_pipe {
    const struct open_file *seen; /* array: the descriptors of either end that we can see */
    uid_t owner;
    bool lacks_an_end; /* so someone unseen is known to have it */
};

/* Those of the array `unreadable` that could have it, as an array that the caller frees. */
pid_t *heirs_find(struct heirs *heirs, const pid_t *unreadable, struct inherited_pipe pipe);

void heirs_clear(struct heirs *heirs);
