/* Threads and their waits as lines of the text report. */
#pragma once

#include "report/dump/dump_printer.h"
#include "report/dump/thread_groups.h"

/* The caller frees these three. */

/* `thread 412 "flush"` or `20 threads "worker" (414-433)`. */
char *thread_text_label(const struct dump_printer *printer, thread_list group);

/* `waits for mutex ledger_lock, held by 413` or `are running`, going by the first thread. */
char *thread_text_status(const struct dump_printer *printer, thread_list group);

/* The same for threads that share a stack, but perhaps not what they wait on. */
char *thread_text_mixed_status(const struct dump_printer *printer, thread_list group);

/* One line for each group of `threads` with the same wait and source location. */
void thread_text_write_waits(const struct dump_printer *printer, int indent, thread_list threads,
                             size_t limit);
