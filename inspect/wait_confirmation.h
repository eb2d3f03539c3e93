/* Threads are read one by one, so a cycle among their waits may never have existed. This looks up
 * every holder again, within a stretch of time in which none of the waiters runs. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

/* Sets `is_unchanged` and `has_unread_threads`, where a verdict depends on them. Drops the holders
 * of file locks that have changed hands. `processes` is an array, beside the dump's. */
void wait_confirmation_run(struct dump *dump, const struct inspected_process **processes,
                           const struct debug_search *search);
