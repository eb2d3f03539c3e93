/* The sections of an ELF file, with their headers and names. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name; /* "" if unreadable; borrowed from the Elf */
};

/* Steps to the next section; start from a zeroed one. A NULL `elf` has none. */
static inline bool section_next(Elf *elf, struct section *section)
{
    size_t names = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return false;
    section->handle = elf_nextscn(elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header))
        return false;
    const char *name = elf_strptr(elf, names, section->header.sh_name);
    section->name = name ? name : "";
    return true;
}
