#include "symbolize/variables.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "symbolize/demangle.h"
#include "symbolize/elf/sections.h"

struct entry {
    struct variable variable;
    const char *symbol; /* may end in @VERSION */
};

struct variables {
    struct module *module;
    Elf *elf;
    struct debug_files *files;
    bool is_loaded;
    struct entry *entries; /* array, by address; of aliases, the plainest comes last */
};

struct variables *variables_create(struct module *module, const struct debug_search *search)
{
    struct variables *variables = NEW(struct variables);
    variables->module = module_retain(module);
    module_open(module);
    variables->elf = module_open_elf(module);
    variables->files = debug_files_create(module, search);
    return variables;
}

void variables_destroy(struct variables *variables)
{
    arrfree(variables->entries);
    debug_files_destroy(variables->files);
    elf_end(variables->elf);
    module_release(variables->module);
    free(variables);
}

static void add_entries(struct variables *variables, Elf *elf, const struct section *table)
{
    Elf_Data *data = elf_getdata(table->handle, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || !symbol.st_size ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
            continue;
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        struct entry entry = {{{symbol.st_value}, symbol.st_size, is_local, type == STT_TLS},
                              elf_strptr(elf, table->header.sh_link, symbol.st_name)};
        if (entry.symbol && *entry.symbol)
            arrput(variables->entries, entry);
    }
}

/* Thread-local ones have offsets for addresses, and are kept out of the way at the end. */
static int compare_entries(const void *first, const void *second)
{
    const struct entry *left = first, *right = second;
    return COMPARE(left->variable.is_thread_local, right->variable.is_thread_local)
               ?: COMPARE(left->variable.start.value, right->variable.start.value)
               ?: COMPARE(left->variable.size, right->variable.size)
               ?: COMPARE(strspn(right->symbol, "_"), strspn(left->symbol, "_"))
               ?: strcmp(right->symbol, left->symbol);
}

static void load(struct variables *variables)
{
    if (variables->is_loaded)
        return;
    variables->is_loaded = true;
    Elf *files[] = {variables->elf, debug_files_symbols(variables->files)};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        for (struct section table = {0}; section_next(files[i], &table);)
            if (table.header.sh_type == SHT_SYMTAB || table.header.sh_type == SHT_DYNSYM)
                add_entries(variables, files[i], &table);
    array_sort(variables->entries, compare_entries);
}

static bool is_writable(Elf *elf, struct file_address address)
{
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
            address.value - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}

static char *shown_name(const struct entry *entry)
{
    SCOPED(pointer_free)
    char *bare = memory_format("%.*s", (int)strcspn(entry->symbol, "@"), entry->symbol);
    return demangle(bare);
}

char *variables_name_at(struct variables *variables, struct file_address address)
{
    if (!is_writable(variables->elf, address))
        return NULL;
    load(variables);
    size_t after = 0;
    for (size_t end = arrlenu(variables->entries); after < end;) {
        size_t middle = after + (end - after) / 2;
        const struct variable *variable = &variables->entries[middle].variable;
        if (variable->is_thread_local || variable->start.value > address.value)
            end = middle;
        else
            after = middle + 1;
    }
    if (!after)
        return NULL;
    const struct entry *entry = &variables->entries[after - 1];
    uint64_t offset = address.value - entry->variable.start.value;
    if (offset >= entry->variable.size)
        return NULL;
    SCOPED(pointer_free) char *name = shown_name(entry);
    return offset ? memory_format("%s+0x%" PRIx64, name, offset) : TAKE(name);
}

static bool answers_to(const struct entry *entry, const char *name)
{
    /* Spares demangling nearly every symbol. */
    const char *colon = strrchr(name, ':');
    if (!strstr(entry->symbol, colon ? colon + 1 : name))
        return false;
    SCOPED(pointer_free) char *shown = shown_name(entry);
    return strcmp(entry->symbol, name) == 0 || strcmp(shown, name) == 0;
}

size_t variables_find(struct variables *variables, const char *name, struct variable *found)
{
    load(variables);
    size_t count = 0;
    array_each(entry, variables->entries) {
        const struct variable *variable = &entry->variable;
        if (!answers_to(entry, name) || (count && variable->is_local && !found->is_local))
            continue;
        if (!count || (found->is_local && !variable->is_local))
            count = 1;
        else if (variable->start.value != found->start.value)
            count++;
        *found = *variable;
    }
    return count;
}
