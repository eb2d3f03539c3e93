#include "unwind/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "symbolize/elf/elf_file.h"
#include "unwind/go_rules.h"

enum { MOST_ROWS_STEPPED = 16 };

struct cfi {
    const struct module *module;
    Elf *elf;
    struct go_table go;
    Dwarf_CFI *eh_frame;
    bool tried_debug_frame;
    Dwarf *dwarf;
    Dwarf_CFI *debug_frame;            /* belongs to `dwarf` */
    struct function_ranges *functions; /* NULL until needed */
    Elf *separate;                     /* the debug file, if `dwarf` is from that */
    struct function_ranges *separate_functions;
    struct linkage *linkage; /* NULL until needed */
};

/* lld sorts the index by unsigned distances, so it is out of order if code lies on both sides of
 * it. Without one, libdw reads the entries in turn. */
static void hide_unsorted_index(Elf *elf)
{
    struct index {
        uint8_t version, frame_encoding, count_encoding, table_encoding;
        int32_t frame, count, first[2];
    } index;
    for (struct section section = {0}; section_next(elf, &section);) {
        Elf_Data *data =
            strcmp(section.name, ".eh_frame_hdr") == 0 ? elf_rawdata(section.handle, NULL) : NULL;
        if (!data || !data->d_buf || data->d_size < sizeof index)
            continue;
        memcpy(&index, data->d_buf, sizeof index);
        size_t last_at =
            offsetof(struct index, first) + (uint32_t)(index.count - 1) * sizeof index.first;
        int32_t last;
        if (index.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
            last_at + sizeof index.first > data->d_size)
            continue;
        memcpy(&last, (const char *)data->d_buf + last_at, sizeof last);
        if (last < index.first[0]) {
            section.header.sh_name = 0;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
}

struct cfi *cfi_create(struct module *module)
{
    struct cfi *cfi = NEW(struct cfi);
    cfi->module = module;
    cfi->elf = module_open_elf(module);
    cfi->go = go_table_open(module, cfi->elf);
    if (cfi->elf) {
        hide_unsorted_index(cfi->elf);
        cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
    }
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    if (cfi->linkage)
        linkage_destroy(cfi->linkage);
    function_ranges_destroy(cfi->functions);
    function_ranges_destroy(cfi->separate_functions);
    dwarf_end(cfi->dwarf);
    elf_end(cfi->separate);
    dwarf_cfi_end(cfi->eh_frame);
    elf_end(cfi->elf);
    free(cfi);
}

/* libdw reads and inflates every debug section when it opens a file, which can take seconds. It
 * passes over empty ones, so our handle's copy of the headers is made to say that the others are.
 * Gives whether there is a .debug_frame. */
static bool hide_all_but_debug_frame(Elf *elf)
{
    bool found = false;
    for (struct section section = {0}; section_next(elf, &section);) {
        if (strcmp(section.name, ".debug_frame") == 0 ||
            strcmp(section.name, ".zdebug_frame") == 0) {
            found = section_unpacked_size(&section) <= LARGEST_DEBUG_FRAME;
        } else if (strstr(section.name, "debug_")) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
    return found;
}

static Dwarf_CFI *debug_frame(struct cfi *cfi)
{
    if (!cfi->tried_debug_frame && cfi->elf && hide_all_but_debug_frame(cfi->elf)) {
        cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL);
        cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
    }
    cfi->tried_debug_frame = true;
    return cfi->debug_frame;
}

bool cfi_may_be_in_debug_file(struct cfi *cfi, struct file_address address)
{
    if (debug_frame(cfi))
        return false;
    for (struct section section = {0}; section_next(cfi->elf, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR &&
            address.value - section.header.sh_addr < section.header.sh_size)
            return !strstr(section.name, "plt") && strcmp(section.name, ".init") != 0 &&
                   strcmp(section.name, ".fini") != 0;
    return false;
}

void cfi_add_debug_file(struct cfi *cfi, int fd)
{
    if (debug_frame(cfi) || cfi->separate)
        return;
    cfi->separate = elf_file_begin(fd);
    if (!hide_all_but_debug_frame(cfi->separate))
        return;
    dwarf_end(cfi->dwarf);
    cfi->dwarf = dwarf_begin_elf(cfi->separate, DWARF_C_READ, NULL);
    cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
    elf_cntl(cfi->separate, ELF_C_FDDONE);
    /* A handle of its own, since this and libdw would each inflate .debug_frame in place. */
    Elf *elf = elf_file_begin(fd);
    cfi->separate_functions = function_ranges_create(elf);
    elf_end(elf);
}

static bool read_cfa(Dwarf_Frame *frame, struct cfi_value *cfa)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;
    if (count > 1 || ops->atom != DW_OP_bregx) {
        *cfa = (struct cfi_value){CFI_FROM_EXPRESSION, .ops = ops, .op_count = count};
        return true;
    }
    *cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = (unsigned)ops->number,
                              .offset = (int64_t)ops->number2};
    return ops->number < REGISTER_COUNT;
}

/* For a register with no location, libdw gives its own default, which is partly wrong. */
static enum cfi_source source_without_location(unsigned number, bool unchanged)
{
    if (number == REGISTER_PC)
        return unchanged ? CFI_UNCHANGED : CFI_UNDEFINED;
    if (number == REGISTER_SP)
        return CFI_FROM_CFA;
    bool kept =
        (register_is_preserved(number) && unchanged) || (int)number == REGISTER_THAT_LIBDW_FORGETS;
    return kept ? CFI_UNCHANGED : CFI_UNDEFINED;
}

static bool read_register(Dwarf_Frame *frame, unsigned number, struct cfi_value *value)
{
    Dwarf_Op simple[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, simple, &ops, &count) != 0)
        return false;
    if (count == 0) {
        *value = (struct cfi_value){.source = source_without_location(number, ops == NULL)};
        return true;
    }
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    if (ops != simple) {
        *value = (struct cfi_value){is_value ? CFI_FROM_EXPRESSION : CFI_AT_EXPRESSION, .ops = ops,
                                    .op_count = count};
    } else if (ops->atom == DW_OP_regx) {
        *value = (struct cfi_value){CFI_FROM_REGISTER, .number = (unsigned)ops->number};
    } else {
        bool has_offset = count > 1 && ops[1].atom == DW_OP_plus_uconst;
        *value = (struct cfi_value){is_value ? CFI_FROM_CFA : CFI_AT_CFA,
                                    .offset = has_offset ? (int64_t)ops[1].number : 0};
    }
    return true;
}

static bool value_is(const struct cfi_value *value, enum cfi_source source, int64_t offset)
{
    return value->source == source && value->offset == offset;
}

/* The caller's pc is what that register held at the call. Assembly may name a scratch register. */
static void return_by_register(struct cfi_row *row, unsigned number)
{
    struct cfi_value value = row->registers[number];
    if (value.source == CFI_UNCHANGED || (value.source == CFI_UNDEFINED && number != REGISTER_LINK))
        value = (struct cfi_value){CFI_FROM_REGISTER, .number = number};
    /* glibc's lazy resolver may leave out of its CFA what the PLT has pushed. */
    if (value_is(&value, CFI_AT_CFA, WORD_SIZE) && !row->is_signal_frame)
        row->registers[REGISTER_SP].offset += WORD_SIZE + WORD_SIZE;
    row->registers[REGISTER_PC] = value;
    row->registers[REGISTER_LINK] = (struct cfi_value){.source = CFI_UNDEFINED};
}

static bool read_row(Dwarf_CFI *table, struct file_address address, struct cfi_row *row)
{
    SCOPED(pointer_free) Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address.value, &frame) != 0)
        return false;
    int column = dwarf_frame_info(frame, NULL, NULL, &row->is_signal_frame);
    if (HAS_LINK_REGISTER ? column < 0 || column > REGISTER_PC : column != REGISTER_PC)
        return false;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (!read_register(frame, number, &row->registers[number]))
            return false;
    if (column != REGISTER_PC)
        return_by_register(row, (unsigned)column);
    return row->registers[REGISTER_PC].source == CFI_UNDEFINED || read_cfa(frame, &row->cfa);
}

static bool reduce_to_slot(const struct cfi_row *row, unsigned number, struct unwind_rule *rule)
{
    const struct cfi_value *value = &row->registers[number == REGISTER_LINK ? REGISTER_PC : number];
    if (value->source == CFI_AT_CFA)
        return value->offset > INT64_MIN && unwind_rule_set_slot(rule, number, -value->offset);
    return value->source == CFI_UNCHANGED ||
           (value_is(value, CFI_FROM_REGISTER, 0) && value->number == number);
}

static bool reduce(const struct cfi_row *row, struct unwind_rule *rule)
{
    if (row->is_signal_frame || row->cfa.source != CFI_FROM_REGISTER ||
        !(HAS_LINK_REGISTER || value_is(&row->registers[REGISTER_PC], CFI_AT_CFA, -WORD_SIZE)) ||
        !value_is(&row->registers[REGISTER_SP], CFI_FROM_CFA, 0))
        return false;
    *rule =
        (struct unwind_rule){RULE_COMPACT, (uint8_t)row->cfa.number, .cfa_offset = row->cfa.offset};
    for (size_t i = 0; i < PRESERVED_REGISTER_COUNT; i++)
        if (!reduce_to_slot(row, preserved_registers[i], rule))
            return false;
    return true;
}

struct unwind_rule cfi_find(struct cfi *cfi, struct file_address address)
{
    struct unwind_rule rule;
    if (go_rules_find(&cfi->go, address, &rule))
        return rule;
    struct cfi_row row = {0};
    if (!read_row(cfi->eh_frame, address, &row) && !read_row(debug_frame(cfi), address, &row))
        return (struct unwind_rule){.kind = RULE_NONE};
    if (row.registers[REGISTER_PC].source == CFI_UNDEFINED)
        return (struct unwind_rule){.kind = RULE_ROOT};
    if (reduce(&row, &rule))
        return rule;
    rule = (struct unwind_rule){RULE_ROW, .row = NEW(struct cfi_row)};
    *rule.row = row;
    return rule;
}

static struct function_range claimed_extent(Dwarf_CFI *table, struct file_address address)
{
    SCOPED(pointer_free) Dwarf_Frame *frame = NULL;
    struct function_range extent = {0};
    if (table && dwarf_cfi_addrframe(table, address.value, &frame) == 0)
        dwarf_frame_info(frame, &extent.start.value, &extent.end.value, NULL);
    return extent;
}

struct function_range cfi_find_row_extent(struct cfi *cfi, struct file_address address)
{
    struct go_function function;
    if (go_table_find(&cfi->go, address, &function))
        return (struct function_range){0};
    /* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. Its ends
     * are right, so the rows in between can be stepped over. */
    struct function_range extent = claimed_extent(cfi->eh_frame, address);
    for (int step = 0; step < MOST_ROWS_STEPPED; step++) {
        struct file_address end = claimed_extent(cfi->eh_frame, extent.start).end;
        if (end.value == extent.end.value)
            return extent;
        extent.start = end;
    }
    return (struct function_range){address, extent.end};
}

bool cfi_find_function(struct cfi *cfi, struct file_address address, struct function_range *range)
{
    struct go_function function;
    if (go_table_find(&cfi->go, address, &function)) {
        *range = (struct function_range){function.start, function.end};
        return true;
    }
    if (!cfi->functions) {
        /* A handle of its own, since this and libdw would each inflate .debug_frame in place. */
        Elf *elf = module_open_elf(cfi->module);
        cfi->functions = function_ranges_create(elf);
        elf_end(elf);
    }
    return function_ranges_find(cfi->functions, address, range) ||
           (cfi->separate_functions &&
            function_ranges_find(cfi->separate_functions, address, range));
}

struct linkage *cfi_linkage(struct cfi *cfi)
{
    return cfi->linkage = cfi->linkage ?: linkage_create(cfi->module, cfi->elf);
}
