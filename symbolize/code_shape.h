/* Recognises particular places in a module by their machine code, where no symbol marks them. */
#pragma once

#include "arch/instruction.h"
#include "arch/libc_stubs.h"
#include "symbolize/elf/module.h"
#include "symbolize/elf/symbols.h"

enum libc_stub code_shape_libc_stub(const struct module *module, struct file_address address);

/* True only if that is STUB_NONE at every address from `start` to before `end`. */
bool code_shape_lacks_libc_stubs(const struct module *module, struct file_address start,
                                 struct file_address end);

/* Whether the address is in the code at a program's entry point. */
bool code_shape_is_entry(const struct module *module, struct file_address address);

/* Whether every path from the symbol's start has ended before the address. False if that can't be
 * decided. */
bool code_shape_ends_before(const struct module *module, const struct symbol *symbol,
                            struct file_address address);

/* The calls that may end at `return_address`. False if the bytes before it can't be read. */
bool code_shape_preceding_calls(const struct module *module, struct file_address return_address,
                                struct preceding_calls *calls);
