/* How long a live dump's threads have waited, going by when the scheduler last ran each.
 *
 * It is a lower bound. A thread that wakes now and then and goes back to the same wait shows only
 * the time since it last woke. */
#pragma once

#include "inspect/inspected_process.h"

/* Sets `waited` for threads that are not running, where the kernel tells, but for only some of a
 * huge pool. It stops nothing. */
void wait_lengths_read(struct dump *dump, const struct inspected_process **processes);
