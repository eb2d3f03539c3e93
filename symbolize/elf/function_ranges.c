#include "symbolize/elf/function_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/sorted.h"
#include "base/span.h"
#include "symbolize/elf/sections.h"

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0xf0 };

struct function_ranges {
    struct function_range *sorted; /* array */
};

struct table {
    const unsigned char *identity;
    Elf_Data *data;
    uint64_t address;
    bool is_eh_frame;
};

/* Reads a number in the format of a DW_EH_PE_ encoding, without adding its base. */
static bool read_encoded(struct span *cursor, uint8_t encoding, uint64_t *value)
{
    static const uint8_t sizes[DW_EH_PE_signed] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    unsigned format = encoding & FORMAT_BITS & ~DW_EH_PE_signed;
    unsigned bits = 8U * sizes[format];
    *value = 0;
    if (format == DW_EH_PE_uleb128) {
        const uint8_t *first = cursor->start;
        if (!span_take_varint(cursor, value))
            return false;
        bits = 7 * (unsigned)(cursor->start - first);
    } else {
        if (!bits || span_size(*cursor) < sizes[format])
            return false;
        for (unsigned shift = 0; shift < bits; shift += 8)
            *value |= (uint64_t)*cursor->start++ << shift;
    }
    if (encoding & DW_EH_PE_signed && bits < 64 && *value >> (bits - 1))
        *value |= UINT64_MAX << bits;
    return true;
}

/* How the FDEs of the CIE at `offset` write their addresses; DW_EH_PE_omit if that is unknown. */
static uint8_t address_encoding(const struct table *table, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next = 0;
    if (offset >= table->data->d_size ||
        dwarf_next_cfi(table->identity, table->data, table->is_eh_frame, offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    if (entry.cie.augmentation[0] != 'z')
        return DW_EH_PE_absptr;

    const uint8_t *data = entry.cie.augmentation_data;
    struct span cursor = {data, data + entry.cie.augmentation_data_size};
    for (const char *letter = entry.cie.augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            continue;
        if (!strchr("RPL", *letter) || cursor.start >= cursor.end)
            return DW_EH_PE_omit;
        uint8_t encoding = *cursor.start++;
        uint64_t personality = 0;
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P' && !read_encoded(&cursor, encoding, &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

static void add_range(struct function_ranges *ranges, const struct table *table,
                      const Dwarf_FDE *fde, uint8_t encoding)
{
    struct span cursor = {fde->start, fde->end};
    uint64_t start = 0;
    uint64_t size = 0;
    if (!read_encoded(&cursor, encoding, &start) || !read_encoded(&cursor, encoding, &size))
        return;
    if (start == 0) /* the linker discarded this function */
        return;
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        start += table->address + (uint64_t)(fde->start - (const uint8_t *)table->data->d_buf);
    else if (encoding & BASE_BITS)
        return;
    if (start + size > start)
        arrput(ranges->sorted, ((struct function_range){{start}, {start + size}}));
}

static void add_table(struct function_ranges *ranges, const struct table *table)
{
    Dwarf_Off known_cie = (Dwarf_Off)-1;
    uint8_t encoding = DW_EH_PE_omit;
    for (Dwarf_Off offset = 0, next = 0; offset < table->data->d_size; offset = next) {
        Dwarf_CFI_Entry entry;
        int status =
            dwarf_next_cfi(table->identity, table->data, table->is_eh_frame, offset, &next, &entry);
        if (status > 0 || next <= offset)
            return;
        if (status < 0 || dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != known_cie) {
            known_cie = entry.fde.CIE_pointer;
            encoding = address_encoding(table, known_cie);
        }
        add_range(ranges, table, &entry.fde, encoding);
    }
}

DEFINE_ORDER(compare_starts, struct function_range, start.value)

struct function_ranges *function_ranges_create(struct Elf *elf)
{
    struct function_ranges *ranges = NEW(struct function_ranges);
    for (struct section section = {0}; section_next(elf, &section);) {
        bool is_eh_frame = !strcmp(section.name, ".eh_frame");
        if (!is_eh_frame && strcmp(section.name, ".debug_frame") != 0)
            continue;
        if (!is_eh_frame && section_unpacked_size(&section) > LARGEST_DEBUG_FRAME)
            continue;
        if (section.header.sh_flags & SHF_COMPRESSED && elf_compress(section.handle, 0, 0) < 0)
            continue;
        struct table table = {(const unsigned char *)elf_getident(elf, NULL),
                              elf_getdata(section.handle, NULL), section.header.sh_addr,
                              is_eh_frame};
        if (table.identity && table.data && table.data->d_buf)
            add_table(ranges, &table);
    }
    array_sort(ranges->sorted, compare_starts);
    return ranges;
}

void function_ranges_destroy(struct function_ranges *ranges)
{
    if (!ranges)
        return;
    arrfree(ranges->sorted);
    free(ranges);
}

bool function_ranges_find(const struct function_ranges *ranges, struct file_address address,
                          struct function_range *found)
{
    struct function_range *range = array_last_up_to(ranges->sorted, start.value, address.value);
    if (!range || address.value >= range->end.value)
        return false;
    *found = *range;
    return true;
}
