/* Puts the threads of a core in a dump, as thread_snapshot.h does those of live processes. */
#pragma once

#include "inspect/inspected_process.h"
#include "target/core/core_process.h"

/* Adds the process, with its frames named, to a dump that has none. The result's threads are in the
 * order of the core's, and it borrows from `core`. */
struct inspected_process core_snapshot_take(struct dump *dump, struct core_process *core,
                                            const struct debug_search *search);
void core_snapshot_clear(struct inspected_process *process);
