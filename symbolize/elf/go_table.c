/* The layouts are pcHeader, functab and _func in Go's runtime/symtab.go and runtime2.go. */
#include "symbolize/elf/go_table.h"

#include <string.h>
#include <sys/param.h>

#include "arch/elf_machine.h"
#include "arch/instruction.h"
#include "base/span.h"
#include "symbolize/elf/sections.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U
/* With the padding, the unit of instructions' sizes and a pointer size of 8. */
#define FIRST_WORD(magic) ((UINT64_C(0x0800) | SHORTEST_INSTRUCTION) << 48 | (magic))

enum {
    MODULE_DATA_TEXT_OFFSET = 176,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    SEARCH_LIMIT = 256 << 20,
    FRAME_SIZES_LIMIT = 16 << 10, /* bytes for one function: about 3,000 returns */
    VALUES_LIMIT = 256 << 10,     /* likewise for its other tables */
    MOST_SEARCHED = 1 << 20,      /* functions, for a name; the runtime's come early */
    LONGEST_PAIR = 20,            /* two varints */
};

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_unit, pointer_size;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, functions; /* offsets from the header */
};

/* Sorted by start. One more than there are functions gives the end of the last. */
struct index_entry {
    uint32_t start, record;
};

struct record {
    uint32_t start, name, arguments, defer_return, frame_sizes, files, lines, table_count, unit;
};

/* Follows the record, after a line number from Go 1.20 on. */
struct record_end {
    uint8_t role, flags, padding, data_count;
};

static bool read_all(const struct module *module, uint64_t address, void *bytes, size_t size)
{
    return module_read_all(module, (struct file_address){address}, bytes, size);
}

static struct go_table read_header(const struct module *module, uint64_t base, uint64_t most_bytes)
{
    struct header header;
    if (!read_all(module, base, &header, sizeof header) ||
        (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) ||
        header.instruction_unit != SHORTEST_INSTRUCTION ||
        header.pointer_size != sizeof(uint64_t) ||
        header.function_count > most_bytes / sizeof(struct index_entry))
        return (struct go_table){0};
    return (struct go_table){
        .module = module,
        .function_count = header.function_count,
        .header = base,
        .text = header.text,
        .names = base + header.names,
        .units = base + header.units,
        .files = base + header.files,
        .values = base + header.values,
        .functions = base + header.functions,
        .is_before_1_20 = header.magic == MAGIC_GO_1_18,
    };
}

/* The header is aligned to a word. */
static struct go_table search_section(const struct module *module, const GElf_Shdr *section)
{
    uint64_t words[2048];
    for (uint64_t done = 0; done < section->sh_size && done < SEARCH_LIMIT; done += sizeof words) {
        uint64_t start = section->sh_addr + done;
        size_t size = module_read(module, (struct file_address){start}, words, sizeof words);
        for (size_t i = 0; i < size / sizeof *words; i++)
            if (words[i] == FIRST_WORD(MAGIC_GO_1_18) || words[i] == FIRST_WORD(MAGIC_GO_1_20))
                return read_header(module, start + i * sizeof *words, section->sh_size);
    }
    return (struct go_table){0};
}

static uint64_t find_addend(const struct module *module, const GElf_Shdr *section, uint64_t address)
{
    Elf64_Rela block[1024];
    for (uint64_t done = 0; done < section->sh_size && done < SEARCH_LIMIT; done += sizeof block) {
        size_t size = module_read(module, (struct file_address){section->sh_addr + done}, block,
                                  MIN(sizeof block, section->sh_size - done));
        for (size_t i = 0; i < size / sizeof *block; i++)
            if (block[i].r_offset == address &&
                ELF64_R_TYPE(block[i].r_info) == MACHINE_RELATIVE_RELOCATION)
                return (uint64_t)block[i].r_addend;
        if (size < sizeof block)
            break;
    }
    return 0;
}

/* The file address that a pointer in the file holds, or 0. Where the loader is to fill one in, lld
 * leaves it zero, and only its relocation tells. */
static uint64_t read_pointer(const struct module *module, Elf *elf, uint64_t address)
{
    uint64_t pointer = 0;
    read_all(module, address, &pointer, sizeof pointer);
    for (struct section section = {0}; !pointer && section_next(elf, &section);)
        if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC)
            pointer = find_addend(module, &section.header, address);
    return pointer;
}

struct go_table go_table_open(const struct module *module, struct Elf *elf)
{
    bool is_go = false;
    GElf_Shdr own = {0}, module_data = {0};
    GElf_Shdr merged = {0}; /* where an external linker puts a position-independent table */
    for (struct section section = {0}; section_next(elf, &section);) {
        is_go |= !strcmp(section.name, ".go.buildinfo");
        if (!strcmp(section.name, ".gopclntab") || !strcmp(section.name, ".data.rel.ro.gopclntab"))
            own = section.header;
        else if (!strcmp(section.name, ".data.rel.ro"))
            merged = section.header;
        else if (!strcmp(section.name, ".go.module"))
            module_data = section.header;
    }
    struct go_table table = {0};
    if (own.sh_size)
        table = read_header(module, own.sh_addr, own.sh_size);
    else if (is_go)
        table = search_section(module, &merged);
    if (!table.function_count)
        return (struct go_table){0};
    /* From Go 1.26 the header leaves the start of the code to the runtime's moduledata. */
    if (!table.text && module_data.sh_size > MODULE_DATA_TEXT_OFFSET)
        table.text = read_pointer(module, elf, module_data.sh_addr + MODULE_DATA_TEXT_OFFSET);
    if (!table.text)
        table.text = read_pointer(module, elf, table.header + offsetof(struct header, text));
    return table.text ? table : (struct go_table){0};
}

static bool read_function(const struct go_table *table, struct index_entry entry,
                          struct go_function *function)
{
    struct record record;
    struct record_end end;
    uint64_t address = table->functions + entry.record;
    uint64_t end_address = address + sizeof record + (table->is_before_1_20 ? 0 : sizeof(int32_t));
    if (!read_all(table->module, address, &record, sizeof record) || record.start != entry.start ||
        !read_all(table->module, end_address, &end, sizeof end))
        return false;
    *function = (struct go_function){.start = {table->text + entry.start},
                                     .is_top = end.flags & FLAG_TOP_FRAME,
                                     .writes_sp = end.flags & FLAG_WRITES_SP,
                                     .role = end.role,
                                     .frame_sizes = record.frame_sizes,
                                     .files = record.files,
                                     .lines = record.lines,
                                     .unit = record.unit,
                                     .extras = end_address + sizeof end,
                                     .table_count = record.table_count,
                                     .data_count = end.data_count};
    module_read(table->module, (struct file_address){table->names + record.name}, function->name,
                sizeof function->name - 1);
    return function->name[0] != '\0';
}

bool go_function_ends_signal(const struct go_function *function)
{
    return !strcmp(function->name, "runtime.sigreturn") ||
           !strcmp(function->name, "runtime.sigreturn__sigaction");
}

bool go_table_find(const struct go_table *table, struct file_address address,
                   struct go_function *function)
{
    uint64_t offset = address.value - table->text, low = 0, high = table->function_count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct index_entry pair[2];
        if (!read_all(table->module, table->functions + middle * sizeof *pair, pair, sizeof pair))
            return false;
        if (offset < pair[0].start) {
            high = middle;
        } else if (offset >= pair[1].start) {
            low = middle + 1;
        } else {
            /* A handler returns to a first instruction, and callers are looked up one byte back. */
            bool is_found =
                (offset + 1 == pair[1].start && read_function(table, pair[1], function) &&
                 go_function_ends_signal(function)) ||
                read_function(table, pair[0], function);
            function->end.value = table->text + pair[1].start;
            return is_found;
        }
    }
    return false;
}

void go_table_find_named(const struct go_table *table, const char *const *names, size_t count,
                         struct go_function *functions)
{
    size_t missing = count;
    for (uint64_t i = 0; i < table->function_count && i < MOST_SEARCHED && missing; i++) {
        struct index_entry entry;
        struct go_function function;
        if (!read_all(table->module, table->functions + i * sizeof entry, &entry, sizeof entry))
            return;
        if (!read_function(table, entry, &function))
            continue;
        for (size_t j = 0; j < count; j++)
            if (!*functions[j].name && !strcmp(function.name, names[j])) {
                functions[j] = function;
                missing--;
            }
    }
}

/* A table is pairs: a zigzag-coded change, starting from -1, and the bytes of code for which the
 * result holds. A change of zero ends them, unless it is the first. */
static bool find_value(const struct go_table *table, const struct go_function *function,
                       uint32_t offset, struct file_address address, size_t limit, int32_t *value)
{
    uint8_t bytes[1024];
    uint64_t reached = function->start.value, change, length;
    uint32_t sum = UINT32_MAX;
    bool is_first = true;
    for (size_t done = 0; offset && done < limit;) {
        struct file_address place = {table->values + offset + done};
        size_t size = module_read(table->module, place, bytes, sizeof bytes);
        struct span rest = {bytes, bytes + size};
        while (size < sizeof bytes || span_size(rest) >= LONGEST_PAIR) {
            if (!span_take_varint(&rest, &change) || (change == 0 && !is_first) ||
                !span_take_varint(&rest, &length))
                return false;
            is_first = false;
            sum += (uint32_t)(change & 1 ? ~(change >> 1) : change >> 1);
            reached += length * SHORTEST_INSTRUCTION;
            *value = (int32_t)sum;
            if (address.value < reached)
                return true;
        }
        done += (size_t)(rest.start - bytes);
    }
    return false;
}

bool go_table_value(const struct go_table *table, const struct go_function *function,
                    uint32_t offset, struct file_address address, int32_t *value)
{
    return find_value(table, function, offset, address, VALUES_LIMIT, value);
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         struct file_address address, uint32_t *size)
{
    int32_t value = -1;
    bool is_found =
        find_value(table, function, function->frame_sizes, address, FRAME_SIZES_LIMIT, &value);
    *size = (uint32_t)value;
    return is_found && value >= 0;
}
