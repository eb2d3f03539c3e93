/* A real process's memory, with seeded damage to some words. */
#pragma once

#include "target/address_space.h"

struct damaged_memory {
    struct remote_source source;
    struct remote real;
    uint64_t seed, one_word_in; /* none is damaged with 0 */
    long bytes_read;
};

/* With no damage yet. The caller closes `real.mem_fd`. */
struct damaged_memory damaged_memory_open(pid_t pid);

/* With the code of `live`, and read through `memory`. */
struct address_space *damaged_memory_space(struct damaged_memory *memory,
                                           const struct address_space *live);
