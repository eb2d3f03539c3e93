/* Tells a pool whose threads queue on a lock for their turn to wait for work from a stall. */
#pragma once

#include "profile/dump.h"

/* The thread that has the lock that `waiter` wants and only waits for work, or NULL. */
const struct dump_thread *idle_holder_find(const struct dump *dump,
                                           const struct dump_thread *waiter);
