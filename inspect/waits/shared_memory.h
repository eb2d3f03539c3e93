/* Which of a process's memory other processes may have mapped too. */
#pragma once

#include "target/live/process.h"
#include "target/live/remote.h"

/* What was read of the last process that was asked about. Starts as zero. */
struct shared_memory {
    pid_t pid;
    bool is_known;
    struct shared_mapping *mappings; /* array */
};

/* True also if that cannot be ruled out. */
bool shared_memory_may_contain(struct shared_memory *memory, struct remote remote,
                               uint64_t address);

void shared_memory_clear(struct shared_memory *memory);
