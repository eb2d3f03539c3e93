/* What machine code itself tells about its name, where the symbols don't. */
#pragma once

#include "symbolize/elf/module.h"
#include "symbolize/elf/symbols.h"

/* Whether the address is in the code that returns from a signal handler, or at the byte before it,
 * where a return address is looked up. */
bool code_shape_ends_signal(const struct module *module, struct file_address address);

/* Whether every path from the symbol's start has ended before the address. False when in doubt. */
bool code_shape_ends_before(const struct module *module, const struct symbol *symbol,
                            struct file_address address);
