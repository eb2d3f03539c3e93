/* Remembers what reading code says where there is no CFI, in a fixed amount of memory. The modules
 * that it is asked about must outlive it. */
#pragma once

#include "unwind/cfi.h"

struct derived_rules;

/* Release it with free(). */
struct derived_rules *derived_rules_create(void);

/* code_path_rule(), remembered. */
struct unwind_rule derived_rules_find(struct derived_rules *rules, const struct module *module,
                                      struct file_address pc, bool after_call);

/* Whether a call ends just before the address. True if the module's code can't be read. */
bool derived_rules_follows_call(struct derived_rules *rules, const struct module *module,
                                struct file_address address);
