/* What was read of a process's threads for a dump, kept so that it can be looked into at leisure.
 * The threads have long been released, and may have moved. */
#pragma once

#include "profile/dump.h"
#include "target/address_space.h"
#include "target/live/system_call.h"

struct inspected_thread {
    /* Its entry in the dump, with its frames named. Those that are neither inlined nor the
     * kernel's are the walk's, in order. */
    struct dump_thread *entry;
    struct remote remote;
    struct snapshot snapshot; /* no registers are known if it was not captured */
    struct walk walk;         /* find regions by address: the maps may have been read since */
    struct system_call call;  /* NO_SYSTEM_CALL unless it is blocked in one */
};

struct inspected_process {
    struct dump_process *entry;
    struct address_space *space;
    struct inspected_thread *threads; /* array, beside the entry's */
};
