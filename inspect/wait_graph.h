/* Who waits for whom, and so the root causes and the verdict of a dump. It reads only the threads'
 * ids, states and waits, so it also serves the daemon's stackless view of a process's locks. */
#pragma once

#include "profile/dump.h"

/* Sets `causes`, `verdict`, each process's `needs_signal` and each thread's `cause`. */
void wait_graph_analyze(struct dump *dump);

/* Whether its threads can never move again. */
static inline bool wait_graph_is_permanent(const struct dump_cause *cause)
{
    return cause->kind == CAUSE_DEADLOCK || cause->kind == CAUSE_ABANDONED;
}
