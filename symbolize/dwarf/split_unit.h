/* Split DWARF: a skeleton unit holds ranges and lines, and names a .dwo file with the rest.
 * A package may hold the contents of all those files. */
#pragma once

#include "symbolize/debug_files/packages.h"

/* The entry whose children describe the unit's code: `unit` itself, unless it is a skeleton whose
 * split unit can be read. `packages` may be NULL. */
Dwarf_Die split_unit_contents(Dwarf_Die *unit, struct packages *packages);

/* The entry that holds the line table of `unit`: its skeleton if it is split, else its own. */
Dwarf_Die split_unit_skeleton(Dwarf_CU *unit);
