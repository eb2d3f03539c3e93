/* In some thread pools one thread holds a lock while it waits for work, and the rest queue on that
 * lock. This recognises such a holder, so that the queue is not reported as a stall. */
#pragma once

#include "profile/dump.h"

/* The thread that has the lock that `waiter` wants and only waits for work, or NULL. */
const struct dump_thread *idle_holder_find(const struct dump *dump,
                                           const struct dump_thread *waiter);
