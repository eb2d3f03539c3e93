/* Unwind rules for Go code. They come before its .debug_frame, which marks no roots and is wrong
 * wherever the runtime switches stacks. Such a switch is a root, but see go_switch.h. */
#pragma once

#include "symbolize/elf/go_table.h"
#include "unwind/rule.h"

/* False if the address is in no Go function. The caller clears the rule. */
bool go_rules_find(const struct go_table *table, struct file_address address,
                   struct unwind_rule *rule);
