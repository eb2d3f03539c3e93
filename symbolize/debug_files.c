#include "symbolize/debug_files.h"

#include "base/memory.h"

struct debug_files {
    Elf *elf;
    Dwarf *dwarf;
};

struct debug_files *debug_files_create(struct module *module, const struct debug_search *search)
{
    (void)search;
    struct debug_files *files = NEW(struct debug_files);
    files->elf = module_open_elf(module);
    return files;
}

void debug_files_destroy(struct debug_files *files)
{
    dwarf_end(files->dwarf);
    elf_end(files->elf);
    free(files);
}

Dwarf *debug_files_dwarf(struct debug_files *files)
{
    if (!files->dwarf && files->elf)
        files->dwarf = dwarf_begin_elf(files->elf, DWARF_C_READ, NULL);
    return files->dwarf;
}
