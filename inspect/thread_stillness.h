/* Whether what was read of a live thread is still true. */
#pragma once

#include "inspect/inspected_process.h"
#include "target/live/task.h"

/* Whether it is blocked in the same call and with the same stack, though it may have run meanwhile.
 * Sets `mark` for thread_has_slept(). */
bool thread_is_as_read(const struct inspected_thread *thread, struct run_mark *mark);

/* Whether it is blocked, and has not been on a CPU since it had these `arrivals`. */
bool thread_has_slept(pid_t tid, uint64_t arrivals);
