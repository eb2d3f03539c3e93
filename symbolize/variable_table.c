#include "symbolize/variable_table.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "symbolize/demangle.h"
#include "symbolize/elf/sections.h"

struct entry {
    struct variable variable;
    const char *symbol; /* may end in @VERSION */
};

struct variable_table {
    struct entry *entries; /* array, by address; of aliases, the plainest comes last */
};

static void add_entries(struct variable_table *table, Elf *elf, const struct section *symbols)
{
    Elf_Data *data = elf_getdata(symbols->handle, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || !symbol.st_size ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
            continue;
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        struct entry entry = {{{symbol.st_value}, symbol.st_size, is_local, type == STT_TLS},
                              elf_strptr(elf, symbols->header.sh_link, symbol.st_name)};
        if (entry.symbol && *entry.symbol)
            arrput(table->entries, entry);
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

struct variable_table *variable_table_create(const struct module *module, struct debug_files *files)
{
    struct variable_table *table = NEW(struct variable_table);
    Elf *sources[] = {module_open_elf(module), debug_files_symbols(files)};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        for (struct section section = {0}; section_next(sources[i], &section);)
            if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
                add_entries(table, sources[i], &section);
    array_sort(table->entries, compare_entries);
    return table;
}

static char *shown_name(const struct entry *entry)
{
    SCOPED(pointer_free)
    char *bare = memory_format("%.*s", (int)strcspn(entry->symbol, "@"), entry->symbol);
    return demangle(bare);
}

char *variable_table_name_at(const struct variable_table *table, struct file_address address)
{
    size_t after = 0;
    for (size_t end = arrlenu(table->entries); after < end;) {
        size_t middle = after + (end - after) / 2;
        const struct variable *variable = &table->entries[middle].variable;
        if (variable->is_thread_local || variable->start.value > address.value)
            end = middle;
        else
            after = middle + 1;
    }
    if (!after)
        return NULL;
    const struct entry *entry = &table->entries[after - 1];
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

size_t variable_table_find(const struct variable_table *table, const char *name,
                           struct variable *found)
{
    size_t count = 0;
    array_each(entry, table->entries) {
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
