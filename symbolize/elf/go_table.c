/* The layouts are pcHeader, functab and _func in Go's runtime/symtab.go and runtime2.go. */
#include "symbolize/elf/go_table.h"

#include <string.h>

#include "base/span.h"
#include "symbolize/elf/sections.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U
/* With the padding, an instruction unit of 1 and a pointer size of 8. */
#define FIRST_WORD(magic) (UINT64_C(0x0801) << 48 | (magic))

enum {
    FLAGS_OFFSET_GO_1_18 = 37,
    FLAGS_OFFSET_GO_1_20 = 41,
    MODULE_DATA_TEXT_OFFSET = 176,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    SEARCH_LIMIT = 256 << 20,
    FRAME_SIZES_LIMIT = 16 << 10, /* bytes for one function: about 3,000 returns */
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
    uint32_t start, name, arguments, defer_return, frame_sizes;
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
        header.instruction_unit != 1 || header.pointer_size != sizeof(uint64_t) ||
        header.function_count > most_bytes / sizeof(struct index_entry))
        return (struct go_table){0};
    return (struct go_table){
        .module = module,
        .function_count = header.function_count,
        .text = header.text,
        .names = base + header.names,
        .values = base + header.values,
        .functions = base + header.functions,
        .flags_offset = header.magic == MAGIC_GO_1_18 ? FLAGS_OFFSET_GO_1_18 : FLAGS_OFFSET_GO_1_20,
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

/* From Go 1.26 the header leaves the start of the code to the runtime's moduledata. */
static uint64_t find_text(const struct module *module, const GElf_Shdr *module_data)
{
    uint64_t text = 0;
    if (module_data->sh_size > MODULE_DATA_TEXT_OFFSET)
        read_all(module, module_data->sh_addr + MODULE_DATA_TEXT_OFFSET, &text, sizeof text);
    return text;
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
    if (!table.text)
        table.text = find_text(module, &module_data);
    return table.text ? table : (struct go_table){0};
}

static bool read_function(const struct go_table *table, struct index_entry entry,
                          struct go_function *function)
{
    struct record record;
    uint8_t flags;
    uint64_t address = table->functions + entry.record;
    if (!read_all(table->module, address, &record, sizeof record) || record.start != entry.start ||
        !read_all(table->module, address + table->flags_offset, &flags, sizeof flags))
        return false;
    *function = (struct go_function){.start = {table->text + entry.start},
                                     .is_top = flags & FLAG_TOP_FRAME,
                                     .writes_sp = flags & FLAG_WRITES_SP,
                                     .frame_sizes = record.frame_sizes};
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
            return (offset + 1 == pair[1].start && read_function(table, pair[1], function) &&
                    go_function_ends_signal(function)) ||
                   read_function(table, pair[0], function);
        }
    }
    return false;
}

/* The sizes are pairs: a zigzag-coded change, starting from -1, and the bytes of code for which the
 * result holds. A change of zero ends them. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         struct file_address address, uint32_t *size)
{
    if (function->frame_sizes == 0)
        return false;
    uint8_t bytes[FRAME_SIZES_LIMIT];
    struct file_address place = {table->values + function->frame_sizes};
    struct span rest = {bytes, bytes + module_read(table->module, place, bytes, sizeof bytes)};
    uint64_t reached = function->start.value, change, length;
    *size = UINT32_MAX;
    while (span_take_varint(&rest, &change) && change != 0 && span_take_varint(&rest, &length)) {
        *size += (uint32_t)(change & 1 ? ~(change >> 1) : change >> 1);
        reached += length;
        if (address.value < reached)
            return *size <= INT32_MAX;
    }
    return false;
}
