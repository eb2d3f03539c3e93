#include "symbolize/dwarf/packaged_unit.h"

#include <dwarf.h>
#include <stdio.h>

#include "arch/elf_machine.h"
#include "base/array.h"
#include "symbolize/dwarf/package_index.h"
#include "symbolize/elf/elf_file.h"

/* The sections that are not divided by the package's index. */
enum { STRINGS = PACKAGE_SECTION_COUNT, ADDRESSES, RANGES, SECTION_COUNT };

static const char *const kinds[SECTION_COUNT] = {
    [PACKAGE_INFO] = "info",
    [PACKAGE_ABBREVIATIONS] = "abbrev",
    [PACKAGE_STRING_OFFSETS] = "str_offsets",
    [PACKAGE_LOCATIONS] = "loc",
    [PACKAGE_LOCATION_LISTS] = "loclists",
    [PACKAGE_RANGE_LISTS] = "rnglists",
    [STRINGS] = "str",
    [ADDRESSES] = "addr",
    [RANGES] = "ranges",
};

enum {
    NAME_SIZE = 32,
    ROOT_CODE = (1 << 21) - 1,          /* far above a compiler's abbreviation codes */
    ATTRIBUTE_SKELETON = DW_AT_hi_user, /* our own: the offset of the skeleton's entry */
    UNIT_TYPE_OFFSET = 2,               /* in a header of DWARF 5, after the length */
};

/* The least that libelf takes for a file. Each section's data is then pointed elsewhere. */
struct shell {
    Elf64_Ehdr header;
    Elf64_Shdr sections[1 + SECTION_COUNT + 1]; /* the null one comes first, and the names last */
    char names[1 + SECTION_COUNT][NAME_SIZE];
};

struct packaged_unit {
    struct shell shell;
    struct span sections[SECTION_COUNT];
    uint8_t *entries, *abbreviations; /* arrays: our changed copies of those two */
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die root;
};

/* An image has unpacked its sections, but kept their names. */
static struct span section_of(Elf *elf, const char *kind, const char *ending)
{
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, ".%sdebug_%s%s", is_packed ? "z" : "", kind, ending);
        struct section section;
        Elf_Data *data =
            elf_file_section(elf, name, &section) ? elf_rawdata(section.handle, NULL) : NULL;
        if (data && data->d_buf)
            return (struct span){data->d_buf, (uint8_t *)data->d_buf + data->d_size};
    }
    return (struct span){0};
}

static uint64_t id_of(Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static bool find_shares(Elf *package, Dwarf_Die *skeleton, struct package_share *shares)
{
    return package_index_find(section_of(package, "cu_index", ""), id_of(skeleton), shares);
}

bool packaged_unit_is_listed(Elf *package, Dwarf_Die *skeleton)
{
    struct package_share shares[PACKAGE_SECTION_COUNT];
    return find_shares(package, skeleton, shares);
}

/* One of the program's sections, from where the skeleton's attribute `base` points. */
static struct span skeleton_share(Dwarf_Die *skeleton, const char *kind, unsigned base)
{
    struct span all = section_of(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), kind, "");
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    bool is_damaged =
        dwarf_attr(skeleton, base, &attribute) && dwarf_formudata(&attribute, &offset) != 0;
    return !is_damaged && offset < span_size(all) ? (struct span){all.start + offset, all.end}
                                                  : (struct span){0};
}

static bool find_sections(struct span *sections, Elf *package, Dwarf_Die *skeleton)
{
    struct package_share shares[PACKAGE_SECTION_COUNT];
    if (!find_shares(package, skeleton, shares))
        return false;
    for (size_t i = 0; i < PACKAGE_SECTION_COUNT; i++) {
        struct span all = section_of(package, kinds[i], ".dwo");
        uint64_t end = (uint64_t)shares[i].offset + shares[i].size;
        /* The location lists are loaded only for variables. */
        if (all.start && end > span_size(all))
            return false;
        if (all.start)
            sections[i] = (struct span){all.start + shares[i].offset, all.start + end};
    }
    sections[STRINGS] = section_of(package, kinds[STRINGS], ".dwo");
    sections[ADDRESSES] = skeleton_share(
        skeleton, kinds[ADDRESSES],
        dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    sections[RANGES] = skeleton_share(skeleton, kinds[RANGES], DW_AT_GNU_ranges_base);
    /* libdw would read on past a last string that does not end. */
    return !span_size(sections[STRINGS]) || sections[STRINGS].end[-1] == '\0';
}

static void fill_shell(struct shell *shell)
{
    enum { COUNT = COUNT_OF(shell->sections) };
    shell->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = MACHINE_ELF,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof shell->header,
        .e_shoff = offsetof(struct shell, sections),
        .e_shentsize = sizeof *shell->sections,
        .e_shnum = COUNT,
        .e_shstrndx = COUNT - 1,
    };
    for (size_t i = 1; i <= SECTION_COUNT; i++) {
        snprintf(shell->names[i], NAME_SIZE, ".debug_%s", kinds[i - 1]);
        shell->sections[i] = (Elf64_Shdr){(Elf64_Word)(i * NAME_SIZE), SHT_PROGBITS, .sh_size = 1};
    }
    shell->sections[COUNT - 1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                              .sh_offset = offsetof(struct shell, names),
                                              .sh_size = sizeof shell->names};
}

/* Has libdw read the sections as they are now. */
static bool open_sections(struct packaged_unit *unit)
{
    dwarf_end(TAKE(unit->dwarf));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        /* libdw 0.188 asks for the converted data, and later ones for the raw. */
        Elf_Scn *section = elf_getscn(unit->elf, i + 1);
        Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
        if (!raw || !converted)
            return false;
        raw->d_buf = converted->d_buf = (void *)unit->sections[i].start;
        raw->d_size = converted->d_size = span_size(unit->sections[i]);
    }
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    Dwarf_CU *first;
    uint8_t type;
    return dwarf_get_units(unit->dwarf, NULL, &first, NULL, &type, &unit->root, NULL) == 0 &&
           unit->root.addr && type != DW_UT_skeleton;
}

static void put_bytes(uint8_t **array, const void *bytes, size_t size)
{
    if (size)
        memcpy(arraddnptr(*array, size), bytes, size);
}

/* As a LEB128 that means the same signed and unsigned, if it is for a `constant`. */
static void put_number(uint8_t **array, uint64_t number, bool is_constant)
{
    for (; number >= (is_constant ? 0x40 : 0x80); number >>= 7)
        arrput(*array, (uint8_t)(number | 0x80));
    arrput(*array, (uint8_t)number);
}

static void put_attribute(uint8_t **array, unsigned name, unsigned form)
{
    put_number(array, name, false);
    put_number(array, form, false);
}

/* One whose value is in the abbreviation, and takes no room in the entry. */
static void put_constant(uint8_t **array, unsigned name, uint64_t value)
{
    put_attribute(array, name, DW_FORM_implicit_const);
    put_number(array, value, true);
}

static void add_root_abbreviation(struct packaged_unit *unit, Dwarf_Die *skeleton)
{
    uint8_t **out = &unit->abbreviations;
    put_number(out, ROOT_CODE, false);
    put_number(out, DW_TAG_compile_unit, false);
    arrput(*out, DW_CHILDREN_yes);
    put_attribute(out, DW_AT_low_pc, DW_FORM_addr);
    put_attribute(out, DW_AT_producer, DW_FORM_string); /* fills the room that is left */
    put_constant(out, DW_AT_language, (uint16_t)dwarf_srclang(&unit->root));
    put_constant(out, ATTRIBUTE_SKELETON, dwarf_dieoffset(skeleton));
    /* Before DWARF 5, this tells libdw that the location lists have GNU's form. */
    put_constant(out, DW_AT_GNU_dwo_id, 0);
    put_attribute(out, 0, 0);
    struct span others = unit->sections[PACKAGE_ABBREVIATIONS];
    put_bytes(out, others.start, span_size(others));
    unit->sections[PACKAGE_ABBREVIATIONS] = (struct span){*out, *out + arrlenu(*out)};
}

/* Entries refer to each other by offset, so the new root must end where the old one did. The base
 * address takes the room of the unit's id, which DWARF 5 has at the end of the header. */
static bool replace_root(struct packaged_unit *unit, Dwarf_Die *skeleton)
{
    Dwarf_Half version;
    uint8_t type, address_size, offset_size;
    uint64_t id;
    Dwarf_Die child;
    if (dwarf_cu_info(unit->root.cu, &version, &type, NULL, NULL, &id, &address_size,
                      &offset_size) != 0 ||
        type != DW_UT_split_compile || id != id_of(skeleton) ||
        address_size != sizeof(Dwarf_Addr) || dwarf_child(&unit->root, &child) != 0)
        return false;
    struct span old = unit->sections[PACKAGE_INFO];
    uint8_t **out = &unit->entries;
    put_bytes(out, old.start, dwarf_dieoffset(&unit->root) - (version < 5 ? 0 : sizeof id));
    size_t length_size =
        offset_size == sizeof(uint32_t) ? offset_size : sizeof(uint32_t) + offset_size;
    if (version >= 5 && arrlenu(*out) > length_size + UNIT_TYPE_OFFSET)
        (*out)[length_size + UNIT_TYPE_OFFSET] = DW_UT_compile;
    Dwarf_Addr base = 0;
    dwarf_lowpc(skeleton, &base);
    put_number(out, ROOT_CODE, false);
    put_bytes(out, &base, sizeof base);
    size_t end = dwarf_dieoffset(&child);
    if (arrlenu(*out) >= end)
        return false;
    while (arrlenu(*out) < end - 1)
        arrput(*out, ' ');
    arrput(*out, '\0');
    put_bytes(out, old.start + end, span_size(old) - end);
    add_root_abbreviation(unit, skeleton);
    unit->sections[PACKAGE_INFO] = (struct span){*out, *out + arrlenu(*out)};
    return true;
}

struct packaged_unit *packaged_unit_create(Elf *package, Dwarf_Die *skeleton)
{
    OWNED(packaged_unit) *unit = NEW(struct packaged_unit);
    if (!find_sections(unit->sections, package, skeleton))
        return NULL;
    fill_shell(&unit->shell);
    unit->elf = elf_memory((char *)&unit->shell, sizeof unit->shell);
    if (!open_sections(unit) || !replace_root(unit, skeleton) || !open_sections(unit))
        return NULL;
    /* The only link from one file to another that libdw keeps. A split unit has no use for it. */
    dwarf_setalt(unit->dwarf, dwarf_cu_getdwarf(skeleton->cu));
    return TAKE(unit);
}

void packaged_unit_destroy(struct packaged_unit *unit)
{
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    arrfree(unit->entries);
    arrfree(unit->abbreviations);
    free(unit);
}

Dwarf_Die packaged_unit_root(const struct packaged_unit *unit)
{
    return unit->root;
}

bool packaged_unit_skeleton(Dwarf_Die *root, Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    return dwarf_formudata(dwarf_attr(root, ATTRIBUTE_SKELETON, &attribute), &offset) == 0 &&
           dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(root->cu)), offset, skeleton);
}
