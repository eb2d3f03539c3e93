/* The raw data behind a process of a dump, from which waits, arguments and strings are worked out.
 * Its threads are no longer stopped, and may have run since. */
#pragma once

#include "profile/dump.h"
#include "runtime/runtime.h"
#include "target/glibc_objects.h"
#include "target/live/system_call.h"
#include "target/live/task.h"

/* What a thread's futex was at one moment with the stacks, going by its memory alone. */
struct found_lock {
    struct glibc_object object; /* of kind WAIT_NONE if it was not looked at, or was not settled */
    struct dump_holder holder;  /* zero if there is none, or it is unknown */
    bool changes_hands;
};

/* Likewise for a Java lock. */
struct runtime_lock {
    pid_t holder; /* see runtime_holder() */
    bool changes_hands;
};

struct placed_frame {
    struct dump_frame frame;
    size_t position; /* see `struct language_frame` */
};

struct inspected_thread {
    /* Its entry in the dump, with its frames named. Those that are neither inlined nor the
     * kernel's are the walk's, in order. */
    struct dump_thread *entry;
    struct remote remote;
    struct snapshot snapshot;       /* no registers are known if it was not captured */
    struct walk walk;               /* find regions by address: the maps may have been read since */
    struct system_call call;        /* NO_SYSTEM_CALL unless it is blocked in one */
    uint64_t arrivals;              /* its times on a CPU, if it was read while blocked; else 0 */
    struct last_run first_last_run; /* before we may have stopped it, where sleepers are stopped */
    bool was_stopped_asleep;
    struct found_lock lock;
    bool is_outdated; /* and is to be read again */
    struct runtime_thread runtime;
    struct runtime_wait runtime_wait; /* read just after its stack */
    struct runtime_lock runtime_lock;
    struct placed_frame *language; /* array, innermost first */
    bool is_language_cut;
};

struct inspected_process {
    struct dump_process *entry;
    struct address_space *space;
    struct inspected_thread *threads; /* array, parallel to the entry's */
    struct runtime *runtime;
};
