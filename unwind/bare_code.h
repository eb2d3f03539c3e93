/* The rule for a program's entry code, where that has no CFI. */
#pragma once

#include "unwind/cfi.h"

/* RULE_NONE if the code is not recognised. The caller clears the rule. */
struct unwind_rule bare_code_rule(const struct module *module, struct file_address address);
