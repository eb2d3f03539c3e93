/* From an address to the DWARF unit that describes it.
 *
 * .debug_aranges is asked first, since opening every unit of the C library takes longer than all
 * lookups together. Clang omits that section, so the units' own ranges are read at the first miss.
 */
#pragma once

#include "symbolize/dwarf/range_index.h"

/* Set `dwarf`, which may be NULL, and `code`; zero the rest. */
struct units {
    Dwarf *dwarf;
    struct module_code code;
    struct unit_table {
        bool is_read;
        Dwarf_Off *offsets; /* array: of the units' entries, in the file's order */
        struct range_index ranges;
    } listed, opened;
};

bool units_find(struct units *units, struct file_address address, Dwarf_Die *unit);
void units_clear(struct units *units);
