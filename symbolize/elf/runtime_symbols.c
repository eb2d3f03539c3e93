#include "symbolize/elf/runtime_symbols.h"

#include "symbolize/elf/sections.h"

enum { LARGEST_TABLE = 32 << 20 };

/* A star stands for an ending that differs between versions. */
static const char *const names[RUNTIME_SYMBOL_COUNT] = {
    [SYMBOL_PYTHON_EVALUATE] = "PyEval_EvalCode",
    [SYMBOL_PYTHON_RUNTIME] = "_PyRuntime",
    [SYMBOL_PYTHON_LOOP] = "_PyEval_EvalFrameDefault",
    [SYMBOL_PYTHON_VERSION] = "Py_Version",
    [SYMBOL_PYTHON_3_8] = "PyConfig_Clear",
    [SYMBOL_PYTHON_3_9] = "PyFrame_GetCode",
    [SYMBOL_PYTHON_3_10] = "PyIter_Send",
    [SYMBOL_JVM_STRUCTS] = "gHotSpotVMStructs",
    [SYMBOL_JVM_TYPES] = "gHotSpotVMTypes",
    [SYMBOL_V8_MAJOR] = "_ZN2v88internal7Version6major_E",
    [SYMBOL_V8_MINOR] = "_ZN2v88internal7Version6minor_E",
    [SYMBOL_V8_REFERENCE_SIZE] = "v8dbg_TaggedSize",
    [SYMBOL_V8_FUNCTION_SHARED] = "v8dbg_class_JSFunction__shared__SharedFunctionInfo",
    [SYMBOL_V8_SHARED_SCOPE] = "v8dbg_class_SharedFunctionInfo__name_or_scope_info__*",
    [SYMBOL_V8_SHARED_SCRIPT] = "v8dbg_class_SharedFunctionInfo__script_*",
    [SYMBOL_V8_SHARED_FLAGS] = "v8dbg_class_SharedFunctionInfo__flags__int",
    [SYMBOL_V8_SCOPE_VARIABLES] = "v8dbg_scopeinfo_idx_first_vars",
    [SYMBOL_V8_SHARED_TYPE] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
    [SYMBOL_V8_SCOPE_TYPE] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
    [SYMBOL_V8_SCRIPT_TYPE] = "v8dbg_type_Script__SCRIPT_TYPE",
    [SYMBOL_V8_DEBUG_INFO_TYPE] = "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE",
    [SYMBOL_V8_REGEXP_FRAME] = "v8dbg_frametype_IrregexpFrame",
    [SYMBOL_V8_WASM_FRAME] = "v8dbg_frametype_WasmFrame",
};

static bool is_named(const char *name, const char *pattern)
{
    while (*name && *name == *pattern)
        name++, pattern++;
    return *name == *pattern || *pattern == '*';
}

static bool mentions_runtime(const Elf_Data *texts)
{
    static const enum runtime_symbol marks[] = {SYMBOL_PYTHON_EVALUATE, SYMBOL_JVM_STRUCTS,
                                                SYMBOL_V8_FUNCTION_SHARED};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (memmem(texts->d_buf, texts->d_size, names[marks[i]], strlen(names[marks[i]])))
            return true;
    return false;
}

static void read_table(Elf *elf, const struct section *table, struct runtime_symbols *found)
{
    GElf_Shdr header;
    Elf_Scn *strings = elf_getscn(elf, table->header.sh_link);
    if (!gelf_getshdr(strings, &header) || header.sh_size > LARGEST_TABLE ||
        table->header.sh_size > LARGEST_TABLE)
        return;
    /* Nearly every file ends here. */
    Elf_Data *texts = elf_getdata(strings, NULL);
    if (!texts || !texts->d_buf || !mentions_runtime(texts))
        return;
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(entries, i, &symbol); i++) {
        const char *name = elf_strptr(elf, table->header.sh_link, symbol.st_name);
        for (size_t j = 0; name && symbol.st_shndx != SHN_UNDEF && j < RUNTIME_SYMBOL_COUNT; j++)
            if (is_named(name, names[j]))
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
