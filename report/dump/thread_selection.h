/* Picks threads out of a dump. The caller frees each list. */
#pragma once

#include "report/dump/thread_groups.h"

enum thread_trait {
    TRAIT_RUNNING = 1,
    TRAIT_STOPPED = 2,
    TRAIT_FROZEN = 4, /* and so stopped too */
    TRAIT_WATCHED = 8,
    TRAIT_NEVER_MOVED = 16,
    TRAIT_BUSY = 32,
    TRAIT_STARVED = 64
};

/* Shares of the time watched. */
#define BUSY_SHARE 0.1
#define STARVED_SHARE 0.25

/* The targets' threads that have all the `wanted` traits, and none of the `unwanted`. */
thread_list thread_selection_by_traits(const struct dump *dump, unsigned wanted, unsigned unwanted);

/* `tids` is an array. */
thread_list thread_selection_by_id(const struct dump *dump, const pid_t *tids);
