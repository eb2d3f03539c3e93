/* Says what a Java thread's futex wait is for: a lock, the garbage collector, or an event. */
#pragma once

#include "inspect/inspected_process.h"

/* Of kind WAIT_NONE unless the thread waits for a lock or for the collector. */
struct dump_wait java_waits_describe_lock(struct dump *dump,
                                          const struct inspected_process *process,
                                          const struct inspected_thread *thread);

/* Gives any other wait on a futex the name of the library's method that the program called. */
void java_waits_name_call(const struct inspected_thread *thread, struct dump_wait *wait);

/* Whether a live thread waits for the same lock now. It may have woken meanwhile, to look at it. */
bool java_waits_wants_same_lock(const struct inspected_process *process,
                                const struct inspected_thread *thread);
