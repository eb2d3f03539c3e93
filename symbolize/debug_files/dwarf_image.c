#include "symbolize/debug_files/dwarf_image.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/array.h"
#include "base/scope.h"
#include "symbolize/elf/elf_file.h"

/* ELFCOMPRESS_ZSTD is missing from older headers. */
enum { PACKING_NONE = 0, PACKING_ZLIB = ELFCOMPRESS_ZLIB, PACKING_ZSTD = 2 };
enum { MOST_GIB = 2, ALIGNMENT = 8 };
#define MOST_BYTES ((uint64_t)MOST_GIB << 30)

/* Where a section is in the file, and where it goes in the image. */
struct part {
    Elf64_Shdr header; /* for the image; if compressed, its offset is within the tail */
    const char *name;
    uint32_t packing;
    uint64_t stored_at, stored_size;
};

static bool is_needed(const char *name, bool locations)
{
    static const char *const kinds[] = {"info",     "types",       "abbrev",  "str",
                                        "line_str", "str_offsets", "line",    "addr",
                                        "rnglists", "ranges",      "aranges", "cu_index"};
    char kind[16];
    if (sscanf(name, ".debug_%15[^.]", kind) != 1 && sscanf(name, ".zdebug_%15[^.]", kind) != 1)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return locations && (strcmp(kind, "loc") == 0 || strcmp(kind, "loclists") == 0);
}

static bool take_prefix(int fd, struct part *part, void *prefix, size_t size)
{
    if (part->stored_size < size ||
        pread(fd, prefix, size, (off_t)part->stored_at) != (ssize_t)size)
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

/* Lists the sections, and adds their decompressed sizes to `tail_size`. */
static bool plan(const struct dwarf_image *image, Elf *elf, struct part **parts,
                 uint64_t *tail_size, struct error *error)
{
    uint64_t file_size = (uint64_t)image->status.st_size;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (struct section section = {0}; section_next(elf, &section);) {
        struct part part = {section.header, section.name, PACKING_NONE, section.header.sh_offset,
                            section.header.sh_size};
        if (!is_needed(section.name, image->has_locations) && elf_ndxscn(section.handle) != names)
            part.header.sh_type = SHT_NOBITS;
        if (part.header.sh_type != SHT_NOBITS) {
            if (part.stored_at > file_size || part.stored_size > file_size - part.stored_at)
                return error_set(error, "%s is damaged", part.name);
            if (!read_packing(image->fd, &part))
                return error_set(error, "%s is damaged or packed in an unknown way", part.name);
        }
        if (part.packing != PACKING_NONE) {
            if (part.header.sh_size > MOST_BYTES - *tail_size)
                return error_set(error, "it would unpack to over %d GiB", MOST_GIB);
            part.header.sh_offset = *tail_size;
            *tail_size += roundup(part.header.sh_size, ALIGNMENT);
        }
        arrput(*parts, part);
    }
    return arrlenu(*parts) + 1 < SHN_LORESERVE || error_set(error, "it has too many sections");
}

/* Maps the file, followed by a tail of anonymous memory, and returns the tail or NULL. Of the file,
 * only the header is writable. */
static char *map(struct dwarf_image *image, uint64_t tail_size)
{
    size_t file_size = (size_t)image->status.st_size;
    size_t size = file_size + MEMORY_HUGE_PAGE + tail_size;
    char *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    image->bytes = bytes;
    image->size = size;
    char *tail = bytes + file_size + -(uintptr_t)(bytes + file_size) % MEMORY_HUGE_PAGE;
    if (mmap(bytes, file_size, PROT_READ, MAP_PRIVATE | MAP_FIXED, image->fd, 0) == MAP_FAILED ||
        mprotect(bytes, sizeof(Elf64_Ehdr), PROT_READ | PROT_WRITE) != 0 ||
        mprotect(tail, tail_size, PROT_READ | PROT_WRITE) != 0)
        return NULL;
    madvise(tail, tail_size, MADV_HUGEPAGE); /* else page faults cost half as much as unpacking */
    return tail;
}

static bool unpack(const struct part *part, const char *stored, char *place)
{
    size_t size = part->header.sh_size;
    if (part->packing == PACKING_ZSTD)
        return ZSTD_decompress(place, size, stored, part->stored_size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        memory_exhausted();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, stored, part->stored_size, place, size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

static bool build(struct dwarf_image *image, Elf *elf, struct error *error)
{
    Elf64_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || fstat(image->fd, &image->status) != 0)
        return error_set(error, "it is no ELF file of this machine");
    SCOPED(array_free) struct part *parts = NULL;
    uint64_t unpacked_size = 0;
    if (!plan(image, elf, &parts, &unpacked_size, error))
        return false;
    header.e_shnum = (Elf64_Half)(arrlenu(parts) + 1);
    uint64_t tail_size = unpacked_size + header.e_shnum * sizeof(Elf64_Shdr);
    /* The size comes from an untrusted file, so a failed allocation must not be fatal. */
    char *tail = map(image, tail_size);
    if (!tail)
        return error_set(error, "there is not enough memory for it");

    uint64_t tail_offset = (uint64_t)(tail - image->bytes);
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = tail_offset + unpacked_size;
    memcpy(image->bytes, &header, sizeof header);
    Elf64_Shdr *entry = (Elf64_Shdr *)(tail + unpacked_size);
    array_each(part, parts) {
        *++entry = part->header;
        if (part->packing == PACKING_NONE)
            continue;
        entry->sh_offset += tail_offset;
        if (!unpack(part, image->bytes + part->stored_at, image->bytes + entry->sh_offset))
            return error_set(error, "%s is damaged", part->name);
    }
    image->elf = elf_memory(image->bytes, tail_offset + tail_size);
    return image->elf || error_set(error, "%s", elf_errmsg(-1));
}

bool dwarf_image_load_sections(struct dwarf_image *image, int fd, struct error *error)
{
    image->fd = fd;
    Elf *elf = elf_file_begin(fd);
    bool built = build(image, elf, error);
    elf_end(elf);
    if (!built)
        dwarf_image_clear(image);
    return built;
}

bool dwarf_image_load(struct dwarf_image *image, int fd, struct error *error)
{
    if (!dwarf_image_load_sections(image, fd, error))
        return false;
    image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (image->dwarf)
        return true;
    error_format(error, "%s", dwarf_errmsg(-1));
    dwarf_image_clear(image);
    return false;
}

bool dwarf_image_is_stale(const struct dwarf_image *image)
{
    const struct stat *then = &image->status;
    struct stat now;
    return image->elf && fstat(image->fd, &now) == 0 &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

void dwarf_image_clear(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    if (image->bytes)
        munmap(image->bytes, image->size);
    *image = (struct dwarf_image){0};
}
