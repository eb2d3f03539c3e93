/* Finds who holds each Java lock that a thread waits for, at one moment with the stacks:
 *
 *   runtime_locks_mark_moved()   then the threads that it marked as outdated are read again
 *   runtime_locks_open()         likewise
 *   runtime_locks_close()
 *
 * An unlock wakes a waiter. So a holder counts if it is the same before and after its stack is
 * read, and no waiter has run. Each takes an array of one process's threads. */
#pragma once

#include "inspect/inspected_process.h"

/* False if no thread waits for such a lock. */
bool runtime_locks_mark_moved(struct inspected_thread **threads);

/* For a core, this step is all that is needed. */
void runtime_locks_open(struct runtime *runtime, struct inspected_thread **threads);

/* False if some lock changed hands, and another try may do better. */
bool runtime_locks_close(struct runtime *runtime, struct inspected_thread **threads);
