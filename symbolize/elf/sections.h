/* The sections of an ELF file, with their headers and names. */
#pragma once

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdbool.h>
#include <string.h>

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

/* What the section says that it unpacks to. One called .zdebug_* starts with "ZLIB" and that size.
 */
static inline uint64_t section_unpacked_size(const struct section *section)
{
    GElf_Chdr header;
    if (section->header.sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section->handle, &header) ? header.ch_size : 0;
    ssize_t size = strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0
                       ? dwelf_scn_gnu_compressed_size(section->handle)
                       : -1;
    return size < 0 ? section->header.sh_size : (uint64_t)size;
}
