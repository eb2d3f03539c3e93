/* Split DWARF: a skeleton unit holds ranges and lines, and names a .dwo file with the rest. */
#pragma once

#include <elfutils/libdw.h>

/* The entry whose children describe the unit's code: `unit` itself, unless it is a skeleton whose
 * .dwo file can be read. */
Dwarf_Die split_unit_contents(Dwarf_Die *unit);

/* The entry that holds the line table of `unit`: its skeleton if it is split, else its own. */
Dwarf_Die split_unit_skeleton(Dwarf_CU *unit);
