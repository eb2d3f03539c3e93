/* Adds the goroutines of a Go process to a dump. A parse worker reads them, so a damaged program or
 * runtime costs only the goroutines. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

/* Does nothing unless the threads' stacks lead into a Go program or library. */
void goroutine_dump_read(struct dump *dump, const struct inspected_process *process,
                         const struct debug_search *search);
