/* Says what a blocked thread waits for, and who can end the wait. It reads /proc and the target's
 * memory, and stops nothing. For a core file it reads only the memory. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

/* Caches what it looks up, such as who has which pipe open. Create a new one for fresh data. */
struct waits;

/* Both arguments must outlive it. Texts go into the dump. */
struct waits *waits_create(struct dump *dump, const struct debug_search *search);
void waits_destroy(struct waits *waits);
DECLARE_OWNED(waits);

/* For a thread that is not running. The result always has a kind. */
struct dump_wait waits_describe(struct waits *waits, const struct inspected_process *process,
                                const struct inspected_thread *thread);

/* The lock that a stopped thread will go on waiting for when it is resumed; WAIT_NONE if none. */
struct dump_wait waits_describe_stopped_lock(struct waits *waits,
                                             const struct inspected_process *process,
                                             const struct inspected_thread *thread);
