/* Describes futex waits: what a thread waits on, whether that is a lock, and its owner. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

struct futex_waits;

struct futex_waits *futex_waits_create(struct dump *dump, const struct debug_search *search);
void futex_waits_destroy(struct futex_waits *futexes);

/* `call` is the thread's futex call, also if the kernel shows it as restart_syscall. Fills all of
 * the result but its `call`. */
struct dump_wait futex_waits_describe(struct futex_waits *futexes,
                                      const struct inspected_process *process,
                                      const struct inspected_thread *thread,
                                      const struct system_call *call);
