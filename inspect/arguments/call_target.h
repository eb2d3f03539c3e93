/* Where a call went, by its machine code. DWARF gives only a name, which may belong to a wrapper
 * that has since jumped elsewhere. */
#pragma once

#include "target/live/remote.h"
#include "unwind/code_map.h"

/* Whether the call that ends at `return_address` goes to `entry`: directly, or through the PLT or
 * the GOT. Ask only about a call of a named function: a variable may have changed since. */
bool call_target_is(const struct code_region *region, uint64_t return_address, uint64_t entry,
                    struct remote remote);
