#include "symbolize/elf/symbols.h"

#include <string.h>

#include "arch/elf_machine.h"
#include "base/scope.h"
#include "base/sorted.h"
#include "base/text.h"
#include "symbolize/elf/sections.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, VERSION_HIDDEN = 0x8000 };

struct symbols {
    struct symbol *sorted; /* array */
    bool has_locals;
};

/* By section index: where the section ends if it holds code, else 0. */
static uint64_t *code_section_ends(Elf *elf)
{
    uint64_t *ends = NULL;
    arrput(ends, 0);
    for (struct section section = {0}; section_next(elf, &section);) {
        const GElf_Shdr *header = &section.header;
        arrput(ends, header->sh_flags & SHF_EXECINSTR ? header->sh_addr + header->sh_size : 0);
    }
    return ends;
}

static bool is_code_type(unsigned type)
{
    return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

/* The version numbers that go with a symbol table, or NULL. */
static Elf_Data *versions_of(Elf *elf, const struct section *table)
{
    for (struct section section = {0}; section_next(elf, &section);)
        if (section.header.sh_type == SHT_GNU_versym &&
            section.header.sh_link == elf_ndxscn(table->handle))
            return elf_getdata(section.handle, NULL);
    return NULL;
}

static void add_table(struct symbols *symbols, Elf *elf, const struct section *table,
                      const uint64_t *ends)
{
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    Elf_Data *strings = elf_getdata(elf_getscn(elf, table->header.sh_link), NULL);
    if (!entries || !strings || !strings->d_buf)
        return;
    const char *names = strings->d_buf;
    const char *last_terminator = memrchr(names, 0, strings->d_size);
    size_t names_size = last_terminator ? (size_t)(last_terminator - names) : 0;

    symbols->has_locals |= table->header.sh_type == SHT_SYMTAB;
    Elf_Data *versions = versions_of(elf, table);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        if (!is_code_type(GELF_ST_TYPE(entry.st_info)) || !entry.st_name ||
            entry.st_name >= names_size || entry.st_shndx >= arrlenu(ends) ||
            entry.st_value >= ends[entry.st_shndx])
            continue;
        /* Red Hat's compilers mark where each file and function starts and ends. */
        if (text_starts_with(names + entry.st_name, ".annobin") ||
            machine_is_marker_symbol(names + entry.st_name))
            continue;
        uint64_t room = ends[entry.st_shndx] - entry.st_value;
        uint64_t size = entry.st_size && entry.st_size < room ? entry.st_size : room;
        GElf_Versym version = 0;
        struct symbol symbol = {.start = {entry.st_value},
                                .end = {entry.st_value + size},
                                .name = names + entry.st_name,
                                .binding = GELF_ST_BIND(entry.st_info),
                                .is_obsolete = gelf_getversym(versions, i, &version) &&
                                               version & VERSION_HIDDEN,
                                .is_sized = entry.st_size != 0};
        arrput(symbols->sorted, symbol);
    }
}

/* A radix sort, since qsort() takes four times as long, and more than reading the symbols. */
static void sort_by_start(struct symbols *symbols)
{
    size_t count = arrlenu(symbols->sorted);
    uint64_t varying_bits = 0;
    array_each(symbol, symbols->sorted)
        varying_bits |= symbol->start.value ^ symbols->sorted[0].start.value;

    struct symbol *spare = NULL;
    arrsetlen(spare, count);
    for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        struct symbol *from = symbols->sorted;
        for (size_t i = 0; i < count; i++)
            places[(from[i].start.value >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[(from[i].start.value >> shift) % DIGITS]++] = from[i];
        symbols->sorted = spare;
        spare = from;
    }
    arrfree(spare);
}

/* Gives ends to the symbols of size 0 among `count` that share a start. If a sized symbol starts
 * there too, they are its aliases. If they lie inside one, they are labels and cover nothing. */
static void bound_unsized(struct symbol *group, size_t count, uint64_t next_start,
                          uint64_t *sized_reach)
{
    uint64_t sized_end = 0;
    for (size_t i = 0; i < count; i++)
        if (group[i].is_sized && group[i].end.value > sized_end)
            sized_end = group[i].end.value;

    uint64_t start = group->start.value;
    uint64_t bound = start < *sized_reach ? start : next_start;
    for (size_t i = 0; i < count; i++) {
        if (!group[i].is_sized && sized_end)
            group[i].end.value = sized_end;
        else if (!group[i].is_sized && bound < group[i].end.value)
            group[i].end.value = bound;
    }
    if (sized_end > *sized_reach)
        *sized_reach = sized_end;
}

static void settle_extents(struct symbol *sorted, size_t count)
{
    uint64_t sized_reach = 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && sorted[next].start.value == sorted[first].start.value)
            next++;
        bound_unsized(sorted + first, next - first,
                      next < count ? sorted[next].start.value : UINT64_MAX, &sized_reach);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t link = (uint32_t)i;
        while (link && sorted[link - 1].end.value <= sorted[i].start.value)
            link = sorted[link - 1].enclosing;
        sorted[i].enclosing = link;
    }
}

static void add_file(struct symbols *symbols, Elf *elf, bool wants_all)
{
    SCOPED(array_free) uint64_t *ends = code_section_ends(elf);
    for (struct section section = {0}; section_next(elf, &section);)
        if (section.header.sh_type == SHT_DYNSYM ||
            (wants_all && section.header.sh_type == SHT_SYMTAB))
            add_table(symbols, elf, &section, ends);
}

static struct symbols *create(Elf *elf, Elf *debug, bool wants_all)
{
    struct symbols *symbols = NEW(struct symbols);
    add_file(symbols, elf, wants_all);
    add_file(symbols, debug, wants_all);
    sort_by_start(symbols);
    settle_extents(symbols->sorted, arrlenu(symbols->sorted));
    return symbols;
}

struct symbols *symbols_create(struct Elf *elf, struct Elf *debug)
{
    return create(elf, debug, true);
}

struct symbols *symbols_create_exported(struct Elf *elf)
{
    return create(elf, NULL, false);
}

void symbols_destroy(struct symbols *symbols)
{
    arrfree(symbols->sorted);
    free(symbols);
}

bool symbols_are_only_exports(const struct symbols *symbols)
{
    return !symbols->has_locals;
}

size_t symbols_all(const struct symbols *symbols, const struct symbol **all)
{
    *all = symbols->sorted;
    return arrlenu(symbols->sorted);
}

/* .symtab has no version table: it spells an old version NAME@OLD, the current one NAME@@NEW. */
static bool is_obsolete(const struct symbol *symbol)
{
    const char *mark = strchr(symbol->name, '@');
    return symbol->is_obsolete || (mark && mark[1] != '@');
}

/* Lower is better known. Leading underscores mark internal names, and a weak name beside a global
 * one is usually the older spelling (index, strchr). The vDSO's prefix is kept because it tells
 * its functions from libc's, which call them. */
static size_t name_rank(const struct symbol *symbol)
{
    if (text_starts_with(symbol->name, "__vdso_"))
        return 0;
    size_t binding =
        symbol->binding == STB_LOCAL || is_obsolete(symbol) ? 3 : 1 + (symbol->binding == STB_WEAK);
    return 8 * strspn(symbol->name, "_") + (symbol->is_sized ? 0 : 4) + binding;
}

static int compare_fame(const void *left_symbol, const void *right_symbol)
{
    const struct symbol *left = left_symbol;
    const struct symbol *right = right_symbol;
    return COMPARE(name_rank(left), name_rank(right))
               ?: COMPARE(strcspn(left->name, "@"), strcspn(right->name, "@")) ?: strcmp(left->name, right->name);
}

struct symbol *symbols_find(const struct symbols *symbols, struct file_address address)
{
    const struct symbol *last = array_last_up_to(symbols->sorted, start.value, address.value);
    struct symbol *found = NULL;
    for (const struct symbol *symbol = last; symbol;
         symbol = symbol->enclosing ? &symbols->sorted[symbol->enclosing - 1] : NULL) {
        if (found && symbol->start.value != found->start.value)
            break;
        if (address.value < symbol->end.value && strcspn(symbol->name, "@") > 0)
            arrput(found, *symbol);
    }
    array_sort(found, compare_fame);
    return found;
}
