/* Has a dump's threads read again until their stacks agree with who holds their locks, or the time
 * for that is up. */
#pragma once

#include "inspect/inspected_process.h"

struct thread_source {
    void *context;
    /* Those that have been read, by tid, as an array that the caller frees. */
    struct inspected_thread **(*list)(void *context);
    /* Gives whether any of the array was new. */
    bool (*add_processes)(void *context, const pid_t *pids);
    /* Reads the threads that are new or marked as outdated. */
    void (*read)(void *context);
};

/* For the locks of lock_moment.h, whose holders may be in other processes. */
void holder_search_native(const struct thread_source *source);

/* For those of runtime_locks.h. `threads` is an array of one process's. */
void holder_search_runtime(const struct thread_source *source, struct runtime *runtime,
                           struct inspected_thread **threads);
