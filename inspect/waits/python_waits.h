/* Says what a Python thread's futex wait is for: the GIL, a lock, a thread, or an event. */
#pragma once

#include "inspect/inspected_process.h"

/* Changes `wait`, which has what the C library's names and objects showed, if it is Python's. */
void python_waits_describe(struct dump *dump, const struct inspected_process *process,
                           const struct inspected_thread *thread, const struct system_call *call,
                           struct dump_wait *wait);

/* Whether a live thread is in a wait for the GIL now. It wakes every few milliseconds to ask. */
bool python_waits_wants_gil(const struct inspected_process *process, pid_t tid);
