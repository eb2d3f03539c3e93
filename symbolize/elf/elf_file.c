#include "symbolize/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = {{0}};
    for (size_t i = 0; size <= LONGEST_BUILD_ID && i < size; i++)
        snprintf(id.text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

struct build_id build_id_of(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_from_bytes(bytes, size > 0 ? (size_t)size : 0);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

Elf *elf_file_begin(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
}

bool elf_file_section(Elf *elf, const char *name, struct section *section)
{
    for (*section = (struct section){0}; section_next(elf, section);)
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    return false;
}

bool elf_file_has_symtab(Elf *elf)
{
    struct section section;
    return elf_file_section(elf, ".symtab", &section);
}

bool elf_file_has_dwarf(Elf *elf)
{
    struct section section;
    return elf_file_section(elf, ".debug_info", &section) ||
           elf_file_section(elf, ".zdebug_info", &section);
}
