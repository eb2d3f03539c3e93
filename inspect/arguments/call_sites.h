/* The DW_TAG_call_site entries, in which an optimising compiler describes a function's calls. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "symbolize/elf/address.h"

/* The result's `addr` is NULL if no such call is described. */
Dwarf_Die call_sites_find(Dwarf_Die *function, struct file_address return_address);

/* Whether it is certain that no tail calls lead from the function back to it. If some did, its
 * caller's arguments might be those of an earlier call. */
bool call_sites_rule_out_reentry(Dwarf_Die *function);
