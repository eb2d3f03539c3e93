/* The C libraries' few pieces of assembly at which a stack begins or changes, and whose CFI is
 * missing or wrong. They are known by their bytes, since most files have no symbols for them. */
#pragma once

#include "unwind/cfi.h"

/* RULE_NONE if the address is in none of them. The caller clears the rule. */
struct unwind_rule libc_stubs_rule(const struct module *module, struct file_address address);
