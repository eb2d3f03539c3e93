/* The futex waits of waits.h: which of the C library's objects a thread waits on, and its owner. */
#pragma once

#include "inspect/observed.h"
#include "symbolize/debug_files/debug_files.h"

struct locks;

struct locks *locks_create(struct dump *dump, const struct debug_search *search);
void locks_destroy(struct locks *locks);

/* `call` is the thread's futex call, also if the kernel shows it as restart_syscall. Fills all of
 * the result but its `call`. */
struct dump_wait locks_describe(struct locks *locks, const struct observed_process *process,
                                const struct observed_thread *thread,
                                const struct system_call *call);
