#include "target/loaded_image.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"

enum { MOST_SEGMENTS = 32, MOST_DYNAMIC_ENTRIES = 128, WORDS_SEARCHED = 512 };
enum { NOTES_SEARCHED = 2048 };

struct image {
    struct remote remote;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS]; /* unused ones are PT_NULL */
    uint64_t bias, start, end;          /* the last two in memory */
};

#define each_segment(segment, image)                    \
    for (const Elf64_Phdr *segment = (image)->segments; \
         segment < (image)->segments + MOST_SEGMENTS; segment++)

bool loaded_image_is_elf(struct remote remote, uint64_t header)
{
    char magic[SELFMAG];
    return remote_read_all(remote, header, magic, SELFMAG) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static const Elf64_Phdr *find_segment(const struct image *image, uint32_t type)
{
    each_segment(segment, image)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

static bool read_image(struct image *image, struct remote remote, uint64_t address)
{
    *image = (struct image){.remote = remote, .start = address};
    Elf64_Ehdr *header = &image->header;
    if (!loaded_image_is_elf(remote, address) ||
        !remote_read_all(remote, address, header, sizeof *header) ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phnum > MOST_SEGMENTS ||
        !remote_read_all(remote, address + header->e_phoff, image->segments,
                         header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    const Elf64_Phdr *first = find_segment(image, PT_LOAD);
    if (!first)
        return false;
    image->bias = address - (first->p_vaddr - first->p_offset);
    each_segment(segment, image)
        if (segment->p_type == PT_LOAD)
            image->end = MAX(image->end, image->bias + segment->p_vaddr + segment->p_memsz);
    return true;
}

static void find_build_id(const struct image *image, const Elf64_Phdr *segment, struct build_id *id)
{
    unsigned char notes[NOTES_SEARCHED];
    size_t size = remote_read(image->remote, image->bias + segment->p_vaddr, notes,
                              MIN(segment->p_filesz, sizeof notes));
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t start = roundup(at + sizeof note + note.n_namesz, alignment);
        if (start + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + at + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            *id = build_id_from_bytes(notes + start, note.n_descsz);
        at = roundup(start + note.n_descsz, alignment);
    }
}

bool loaded_image_outline(struct remote remote, uint64_t header, struct image_outline *outline)
{
    struct image image;
    if (!read_image(&image, remote, header))
        return false;
    *outline = (struct image_outline){{image.bias}, image.end, .code_start = UINT64_MAX};
    each_segment(segment, &image) {
        uint64_t start = image.bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            find_build_id(&image, segment, &outline->build_id);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            outline->code_start = MIN(outline->code_start, start);
            outline->code_end = MAX(outline->code_end, start + segment->p_filesz);
        }
    }
    return true;
}

static bool points_inside(const struct image *image, uint64_t word)
{
    return word >= image->start && word < image->end;
}

bool loaded_image_is_relocated(struct remote remote, uint64_t header)
{
    struct image image;
    if (!read_image(&image, remote, header) || !find_segment(&image, PT_DYNAMIC))
        return true; /* no loader would have touched it */
    each_segment(segment, &image) {
        uint64_t words[WORDS_SEARCHED];
        if (!(segment->p_flags & PF_W))
            continue;
        size_t size = remote_read(remote, (image.bias + segment->p_vaddr) & -sizeof *words, words,
                                  MIN(sizeof words, segment->p_filesz));
        for (size_t i = 0; i < size / sizeof *words; i++)
            if (points_inside(&image, words[i]))
                return true;
    }
    return false;
}

/* Section headers are never loaded, so these are made up from what the loader itself uses. */
enum { TEXT = 1, EH_FRAME_HDR, EH_FRAME, DYNSYM, DYNSTR, NOTES };
enum { NAMES = NOTES + MOST_SEGMENTS, SECTION_COUNT };

struct ending {
    Elf64_Shdr sections[SECTION_COUNT];
    char names[SECTION_COUNT * sizeof ".eh_frame_hdr"];
};

/* The file being made: the read-only segments at their own offsets, and then the ending. */
struct copy {
    struct image image;
    unsigned char *bytes;
    size_t size; /* without the ending */
    struct ending ending;
    uint32_t names_size;
};

static bool is_copied(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
}

static bool copy_segments(struct copy *copy)
{
    const struct image *image = &copy->image;
    copy->size = sizeof image->header;
    each_segment(segment, image) {
        if (!is_copied(segment))
            continue;
        if (segment->p_offset > LOADED_IMAGE_LIMIT ||
            segment->p_filesz > LOADED_IMAGE_LIMIT - segment->p_offset)
            return false;
        copy->size = MAX(copy->size, roundup(segment->p_offset + segment->p_filesz, 8));
    }
    copy->bytes = memory_allocate(copy->size + sizeof copy->ending, 1);
    each_segment(segment, image)
        if (is_copied(segment) &&
            !remote_read_all(image->remote, image->bias + segment->p_vaddr,
                             copy->bytes + segment->p_offset, segment->p_filesz))
            return false;
    return true;
}

static uint32_t add_name(struct copy *copy, const char *name)
{
    uint32_t position = copy->names_size;
    memcpy(copy->ending.names + position, name, strlen(name) + 1);
    copy->names_size += (uint32_t)strlen(name) + 1;
    return position;
}

/* Cut to the segment that holds it; left empty if none was copied. */
static Elf64_Shdr *set_section(struct copy *copy, size_t index, const char *name, uint32_t type,
                               uint64_t address, uint64_t size)
{
    Elf64_Shdr *section = &copy->ending.sections[index];
    each_segment(segment, &copy->image) {
        uint64_t within = address - segment->p_vaddr;
        if (!address || !is_copied(segment) || within >= segment->p_filesz)
            continue;
        *section = (Elf64_Shdr){
            .sh_name = add_name(copy, name),
            .sh_type = type,
            .sh_flags = SHF_ALLOC,
            .sh_addr = address,
            .sh_offset = segment->p_offset + within,
            .sh_size = MIN(size, segment->p_filesz - within),
        };
        break;
    }
    return section;
}

static void add_code_and_notes(struct copy *copy)
{
    size_t notes = NOTES;
    each_segment(segment, &copy->image) {
        if (segment->p_type == PT_NOTE)
            set_section(copy, notes++, ".note", SHT_NOTE, segment->p_vaddr, segment->p_filesz)
                ->sh_addralign = segment->p_align;
        /* Address 0 means none, and is the file's header in any case. */
        uint64_t start = MAX(segment->p_vaddr, 1);
        if (is_copied(segment) && segment->p_flags & PF_X && !copy->ending.sections[TEXT].sh_size)
            set_section(copy, TEXT, ".text", SHT_PROGBITS, start, UINT64_MAX)->sh_flags |=
                SHF_EXECINSTR;
    }
}

/* Its header says where it starts, but only its records' lengths say where it ends. */
static void add_unwind_table(struct copy *copy)
{
    struct {
        uint8_t version, table_encoding, other_encodings[2];
        int32_t table;
    } head;
    const Elf64_Phdr *segment = find_segment(&copy->image, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    const Elf64_Shdr *index = set_section(copy, EH_FRAME_HDR, ".eh_frame_hdr", SHT_PROGBITS,
                                          segment->p_vaddr, segment->p_filesz);
    if (index->sh_size < sizeof head)
        return;
    memcpy(&head, copy->bytes + index->sh_offset, sizeof head);
    if (head.table_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return;
    uint64_t start = index->sh_addr + offsetof(__typeof__(head), table) + (uint64_t)head.table;
    Elf64_Shdr *table =
        set_section(copy, EH_FRAME, ".eh_frame", SHT_PROGBITS, start, index->sh_addr - start);
    uint64_t size = 0;
    for (uint32_t length; size + sizeof length <= table->sh_size; size += sizeof length + length) {
        memcpy(&length, copy->bytes + table->sh_offset + size, sizeof length);
        if (!length || length > table->sh_size - size - sizeof length)
            break;
    }
    table->sh_size = size;
}

/* 0 if there is none. glibc adds the bias to some addresses in place; musl to none. */
static uint64_t dynamic_value(const struct image *image, const Elf64_Dyn *entries, int64_t tag)
{
    for (; entries->d_tag != DT_NULL; entries++)
        if (entries->d_tag == tag)
            return entries->d_un.d_val -
                   (points_inside(image, entries->d_un.d_val) ? image->bias : 0);
    return 0;
}

static void move_symbols_to_our_sections(struct copy *copy)
{
    const Elf64_Shdr *table = &copy->ending.sections[DYNSYM], *text = &copy->ending.sections[TEXT];
    for (uint64_t at = 0; at < table->sh_size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, copy->bytes + table->sh_offset + at, sizeof symbol);
        bool is_code = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE &&
                       symbol.st_value - text->sh_addr < text->sh_size;
        symbol.st_shndx = is_code ? TEXT : SHN_UNDEF;
        memcpy(copy->bytes + table->sh_offset + at, &symbol, sizeof symbol);
    }
}

/* No entry gives the table's size, but linkers put one of the other tables right behind it. */
static void add_symbols(struct copy *copy)
{
    static const int64_t neighbours[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                         DT_VERDEF, DT_VERNEED, DT_RELA,     DT_JMPREL};
    const struct image *image = &copy->image;
    const Elf64_Phdr *segment = find_segment(image, PT_DYNAMIC);
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES + 1] = {0};
    if (!segment)
        return;
    remote_read(image->remote, image->bias + segment->p_vaddr, entries,
                MIN(segment->p_filesz, MOST_DYNAMIC_ENTRIES * sizeof *entries));
    uint64_t start = dynamic_value(image, entries, DT_SYMTAB), size = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        size = MIN(size, dynamic_value(image, entries, neighbours[i]) - start);

    set_section(copy, DYNSTR, ".dynstr", SHT_STRTAB, dynamic_value(image, entries, DT_STRTAB),
                dynamic_value(image, entries, DT_STRSZ));
    Elf64_Shdr *table = set_section(copy, DYNSYM, ".dynsym", SHT_DYNSYM, start, size);
    table->sh_link = DYNSTR;
    table->sh_entsize = sizeof(Elf64_Sym);
    table->sh_size -= table->sh_size % sizeof(Elf64_Sym);
    move_symbols_to_our_sections(copy);
}

static void finish(struct copy *copy)
{
    copy->ending.sections[NAMES] = (Elf64_Shdr){
        .sh_name = add_name(copy, ".shstrtab"),
        .sh_type = SHT_STRTAB,
        .sh_offset = copy->size + offsetof(struct ending, names),
        .sh_size = sizeof copy->ending.names,
    };
    Elf64_Ehdr header = copy->image.header;
    header.e_shoff = copy->size;
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = SECTION_COUNT;
    header.e_shstrndx = NAMES;
    memcpy(copy->bytes, &header, sizeof header);
    memcpy(copy->bytes + copy->size, &copy->ending, sizeof copy->ending);
}

static void copy_clear(struct copy *copy)
{
    free(copy->bytes);
}

struct module *loaded_image_rebuild(struct remote remote, uint64_t header, const char *path)
{
    SCOPED(copy_clear) struct copy copy = {.names_size = 1};
    if (!read_image(&copy.image, remote, header) || !copy_segments(&copy))
        return NULL;
    add_code_and_notes(&copy);
    add_unwind_table(&copy);
    add_symbols(&copy);
    finish(&copy);
    return module_create_from_memory(copy.bytes, copy.size + sizeof copy.ending, path);
}
