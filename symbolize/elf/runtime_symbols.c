#include "symbolize/elf/runtime_symbols.h"

#include "symbolize/elf/sections.h"

enum { LARGEST_TABLE = 32 << 20 };

static const char *const names[RUNTIME_SYMBOL_COUNT] = {
    [SYMBOL_PYTHON_EVALUATE] = "PyEval_EvalCode",
    [SYMBOL_PYTHON_RUNTIME] = "_PyRuntime",
    [SYMBOL_PYTHON_LOOP] = "_PyEval_EvalFrameDefault",
    [SYMBOL_PYTHON_VERSION] = "Py_Version",
    [SYMBOL_PYTHON_3_8] = "PyConfig_Clear",
    [SYMBOL_PYTHON_3_9] = "PyFrame_GetCode",
    [SYMBOL_PYTHON_3_10] = "PyIter_Send",
};

static void read_table(Elf *elf, const struct section *table, struct runtime_symbols *found)
{
    GElf_Shdr header;
    Elf_Scn *strings = elf_getscn(elf, table->header.sh_link);
    if (!gelf_getshdr(strings, &header) || header.sh_size > LARGEST_TABLE ||
        table->header.sh_size > LARGEST_TABLE)
        return;
    /* Nearly every file ends here. */
    const char *first = names[SYMBOL_PYTHON_EVALUATE];
    Elf_Data *texts = elf_getdata(strings, NULL);
    if (!texts || !texts->d_buf || !memmem(texts->d_buf, texts->d_size, first, strlen(first)))
        return;
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(entries, i, &symbol); i++) {
        const char *name = elf_strptr(elf, table->header.sh_link, symbol.st_name);
        for (size_t j = 0; name && symbol.st_shndx != SHN_UNDEF && j < RUNTIME_SYMBOL_COUNT; j++)
            if (strcmp(name, names[j]) == 0)
                found->places[j] = (struct runtime_symbol_place){{symbol.st_value}, symbol.st_size};
    }
}

struct runtime_symbols runtime_symbols_read(Elf *elf)
{
    struct runtime_symbols found = {0};
    struct section exported = {0}, all = {0};
    bool has_own_section = false;
    for (struct section section = {0}; section_next(elf, &section);) {
        if (section.header.sh_type == SHT_DYNSYM)
            exported = section;
        if (section.header.sh_type == SHT_SYMTAB)
            all = section;
        has_own_section |= strcmp(section.name, ".PyRuntime") == 0;
    }
    if (exported.handle)
        read_table(elf, &exported, &found);
    /* A program that has Python linked in need not export it. */
    if (all.handle && has_own_section && !found.places[SYMBOL_PYTHON_RUNTIME].address.value)
        read_table(elf, &all, &found);
    return found;
}
