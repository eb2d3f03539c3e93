/* One split unit of a DWARF package (a .dwp file), made readable for libdw.
 *
 * libdw 0.188 reads no packages, and joins a split unit to its skeleton only if it has opened the
 * .dwo file itself. So each unit is shown to it as a file of its own that needs no skeleton. Its
 * sections are the unit's shares of the package's, and of the program's addresses and ranges. Its
 * first entry is replaced by one that has the skeleton's base address. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/scope.h"

struct packaged_unit;

/* Whether the index of `package` lists the skeleton's unit. */
bool packaged_unit_is_listed(Elf *package, Dwarf_Die *skeleton);

/* NULL if the package lacks the unit, or is damaged. `package` and the skeleton's file are images
 * from dwarf_image.h, and must outlive the result. */
struct packaged_unit *packaged_unit_create(Elf *package, Dwarf_Die *skeleton);
void packaged_unit_destroy(struct packaged_unit *unit);
DECLARE_OWNED(packaged_unit);

/* The entry whose children describe the unit's code. */
Dwarf_Die packaged_unit_root(const struct packaged_unit *unit);

/* If `root` is such an entry, gives its skeleton. */
bool packaged_unit_skeleton(Dwarf_Die *root, Dwarf_Die *skeleton);
