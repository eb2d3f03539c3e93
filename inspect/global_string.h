/* Reads a global C string from a process, for `dump --string`. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

/* The global `char *` or char array called `symbol`, in any of the process's modules. */
struct dump_string global_string_read(struct dump *dump, const struct inspected_process *process,
                                      const char *symbol, const struct debug_search *search);
