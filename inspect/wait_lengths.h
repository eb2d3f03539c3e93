/* How long a live dump's threads have waited, going by when the scheduler last ran each.
 *
 * It is a lower bound. A thread that wakes now and then and goes back to the same wait shows only
 * the time since it last woke. */
#pragma once

#include "profile/dump.h"

/* Sets `waited` for each thread that is not running, where the kernel tells. It stops nothing. */
void wait_lengths_read(struct dump *dump);
