/* Values from a target's memory, for `dump --args` and `--string`: unavailable rather than wrong.
 */
#pragma once

#include "inspect/observed.h"
#include "symbolize/debug_files/debug_files.h"

/* Fills in the arguments of every frame that has DWARF. */
void arguments_read(struct dump *dump, const struct observed_process *process,
                    const struct debug_search *search);

/* The global `char *` or char array called `symbol`, in any of the process's modules. */
struct dump_string global_string_read(struct dump *dump, const struct observed_process *process,
                                      const char *symbol, const struct debug_search *search);
