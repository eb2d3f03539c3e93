/* Files and lines from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/address.h"

struct source_place {
    char *file;    /* NULL if unknown; the caller frees it */
    uint32_t line; /* 0 if unknown */
};

/* Of an instruction, by its unit's line table. */
struct source_place source_place_of_address(Dwarf_Die *unit, struct file_address address);

/* Where an inlined call was made. */
struct source_place source_place_of_call(Dwarf_Die *inlined);

/* Where the function of a subprogram or of an inlined call starts. */
struct source_place source_place_of_function(Dwarf_Die *die);
