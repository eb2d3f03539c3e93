/* The DWARF packages (.dwp files) that may hold a module's split units. A package has no build id,
 * so all that were found are kept open, and each unit is taken from the first in which it fits. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

struct packages;

/* Takes the array `found`, and reads none of its files yet. The rest must outlive the result. */
struct packages *packages_create(const struct module *module, struct debug_match *found,
                                 const struct warner *warner);
void packages_destroy(struct packages *packages); /* accepts NULL, as do the others */

/* Before the first use: also load the location lists. */
void packages_want_locations(struct packages *packages);

/* The entry whose children describe the code of a skeleton unit. It lasts as long as `packages`. */
bool packages_find(struct packages *packages, Dwarf_Die *skeleton, Dwarf_Die *root);

bool packages_are_stale(const struct packages *packages);
