/* Functions' arguments, for `dump --args`. A value that is not certain is left unavailable. */
#pragma once

#include "inspect/inspected_process.h"
#include "symbolize/debug_files/debug_files.h"

/* Fills in the arguments of every frame that has DWARF. */
void arguments_read(struct dump *dump, const struct inspected_process *process,
                    const struct debug_search *search);
