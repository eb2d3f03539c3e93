#include "symbolize/dwarf_image.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/array.h"
#include "base/scope.h"
#include "symbolize/elf_file.h"

/* ELFCOMPRESS_ZSTD is missing from older headers. */
enum { PACKING_NONE = 0, PACKING_ZLIB = ELFCOMPRESS_ZLIB, PACKING_ZSTD = 2 };
enum { MOST_GIB = 2, ALIGNMENT = 8 };
#define MOST_BYTES ((uint64_t)MOST_GIB << 30)

/* A section's way from the file to the image. */
struct part {
    Elf64_Shdr header; /* as in the image */
    const char *name;
    uint32_t packing;
    uint64_t stored_at, stored_size;
};

static bool is_needed(const char *name, bool locations)
{
    static const char *const kinds[] = {"info",     "types",       "abbrev", "str",
                                        "line_str", "str_offsets", "line",   "addr",
                                        "rnglists", "ranges",      "aranges"};
    char kind[16];
    if (sscanf(name, ".debug_%15[^.]", kind) != 1 && sscanf(name, ".zdebug_%15[^.]", kind) != 1)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return locations && (strcmp(kind, "loc") == 0 || strcmp(kind, "loclists") == 0);
}

static bool read_exactly(int fd, void *bytes, uint64_t size, uint64_t offset)
{
    for (uint64_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return false;
        done += (uint64_t)got;
    }
    return true;
}

static bool take_prefix(int fd, struct part *part, void *prefix, size_t size)
{
    if (part->stored_size < size || !read_exactly(fd, prefix, size, part->stored_at))
        return false;
    part->stored_at += size;
    part->stored_size -= size;
    return true;
}

static bool read_packing(int fd, struct part *part)
{
    if (part->header.sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr prefix;
        if (!take_prefix(fd, part, &prefix, sizeof prefix))
            return false;
        part->packing = prefix.ch_type;
        part->header.sh_size = prefix.ch_size;
        part->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        return part->packing == PACKING_ZLIB || part->packing == PACKING_ZSTD;
    }
    if (strncmp(part->name, ".zdebug", strlen(".zdebug")) == 0) {
        struct __attribute__((packed)) {
            char magic[4];
            uint64_t size;
        } prefix;
        if (!take_prefix(fd, part, &prefix, sizeof prefix))
            return false;
        part->packing = PACKING_ZLIB;
        part->header.sh_size = be64toh(prefix.size);
    }
    return true;
}

/* Lays the parts out from `*size` on, and moves that past them. */
static bool plan(int fd, Elf *elf, bool locations, struct part **parts, uint64_t *size,
                 struct error *error)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (struct section section = {0}; section_next(elf, &section);) {
        struct part part = {section.header, section.name, PACKING_NONE, section.header.sh_offset,
                            section.header.sh_size};
        if (!is_needed(section.name, locations) && elf_ndxscn(section.handle) != names)
            part.header.sh_type = SHT_NOBITS;
        if (part.header.sh_type != SHT_NOBITS) {
            if (!read_packing(fd, &part))
                return error_set(error, "%s is damaged or packed in an unknown way", part.name);
            if (part.stored_size > MOST_BYTES || part.header.sh_size > MOST_BYTES - *size)
                return error_set(error, "it would unpack to over %d GiB", MOST_GIB);
            part.header.sh_offset = *size;
            *size += (part.header.sh_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        }
        arrput(*parts, part);
    }
    return true;
}

static bool unpack(int fd, const struct part *part, char *place)
{
    uLongf size = part->header.sh_size;
    if (part->packing == PACKING_NONE)
        return read_exactly(fd, place, size, part->stored_at);
    SCOPED(pointer_free) Bytef *stored = malloc(part->stored_size);
    if (!stored || !read_exactly(fd, stored, part->stored_size, part->stored_at))
        return false;
    if (part->packing == PACKING_ZSTD)
        return ZSTD_decompress(place, size, stored, part->stored_size) == size;
    return uncompress((Bytef *)place, &size, stored, part->stored_size) == Z_OK &&
           size == part->header.sh_size;
}

static bool build(struct dwarf_image *image, int fd, Elf *elf, struct error *error)
{
    Elf64_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(error, "it is no ELF file of this machine");
    SCOPED(array_free) struct part *parts = NULL;
    uint64_t size = sizeof header;
    if (!plan(fd, elf, image->has_locations, &parts, &size, error))
        return false;
    if (arrlenu(parts) + 1 >= SHN_LORESERVE)
        return error_set(error, "it has too many sections");

    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = size;
    header.e_shnum = (Elf64_Half)(arrlenu(parts) + 1);
    size += header.e_shnum * sizeof(Elf64_Shdr);
    /* The file chose the size, so a lack of memory must cost only its names. */
    image->bytes = calloc(size, 1);
    if (!image->bytes)
        return error_set(error, "there is not enough memory for it");
    memcpy(image->bytes, &header, sizeof header);
    char *entry = image->bytes + header.e_shoff;
    array_each(part, parts) {
        entry += sizeof part->header;
        memcpy(entry, &part->header, sizeof part->header);
        if (part->header.sh_type != SHT_NOBITS &&
            !unpack(fd, part, image->bytes + part->header.sh_offset))
            return error_set(error, "%s is damaged", part->name);
    }
    image->elf = elf_memory(image->bytes, size);
    image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    return image->dwarf || error_set(error, "%s", dwarf_errmsg(-1));
}

bool dwarf_image_load(struct dwarf_image *image, int fd, struct error *error)
{
    Elf *elf = elf_file_begin(fd);
    bool built = build(image, fd, elf, error);
    elf_end(elf);
    if (!built)
        dwarf_image_clear(image);
    return built;
}

void dwarf_image_clear(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    free(image->bytes);
    *image = (struct dwarf_image){0};
}
