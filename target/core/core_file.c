#include "target/core/core_file.h"

#include <fcntl.h>
#include <sys/param.h>

#include "arch/elf_machine.h"
#include "base/regular_file.h"
#include "base/sorted.h"

enum { MOST_SEGMENTS = 1 << 21 };

/* No sum of two offsets or sizes up to this overflows. */
#define LARGEST_FILE ((uint64_t)1 << 56)

static const struct packing {
    const char *magic, *tool;
} packings[] = {
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\x04\x22\x4d\x18", "lz4"},
    {"\xfd\x37\x7a\x58", "xz"},
    {"\x1f\x8b", "gzip"},
};

DEFINE_ORDER(by_start, struct core_segment, start)

static const struct packing *packing_of(const Elf64_Ehdr *header)
{
    for (const struct packing *row = packings; row < packings + COUNT_OF(packings); row++)
        if (memcmp(header->e_ident, row->magic, strlen(row->magic)) == 0)
            return row;
    return NULL;
}

static bool is_elf(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool is_core(const Elf64_Ehdr *header)
{
    bool is_swapped = header->e_ident[EI_DATA] == ELFDATA2MSB;
    return is_elf(header) && header->e_type == (is_swapped ? ET_CORE << 8 : ET_CORE);
}

bool core_file_is_likely(const char *path)
{
    SCOPED(fd_close) int fd = regular_file_open(AT_FDCWD, path);
    Elf64_Ehdr header = {0};
    return fd >= 0 && pread(fd, &header, sizeof header, 0) > 0 &&
           (is_core(&header) || packing_of(&header));
}

size_t core_file_read(struct core_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset > LARGEST_FILE)
        return 0;
    if (file->zstd)
        return zstd_reader_read(file->zstd, offset, bytes, size);
    ssize_t got = pread(file->fd, bytes, size, (off_t)offset);
    return got > 0 ? (size_t)got : 0;
}

static bool read_header(struct core_file *file, Elf64_Ehdr *header, struct error *error)
{
    size_t size = core_file_read(file, 0, header, sizeof *header);
    const struct packing *packing = packing_of(header);
    if (packing && strcmp(packing->tool, "zstd") != 0)
        return error_set(error, "it is compressed with %s; unpack it with '%s -d' first",
                         packing->tool, packing->tool);
    if (packing) {
        file->zstd = zstd_reader_create(file->fd);
        size = core_file_read(file, 0, header, sizeof *header);
        if (!size)
            return error_set(error, "nothing can be unpacked from it: %s",
                             zstd_reader_damage(file->zstd) ?: "it is cut short");
    }
    if (!size)
        return error_set(error, "it is empty; check 'ulimit -c' and the free space");
    if (!is_elf(header))
        return error_set(error, "it is not a core file");
    if (size < sizeof *header)
        return error_set(error, "it is cut short within its header");
    if (!is_core(header))
        return error_set(error, "it is a program or a library, not a core file; to dump a running "
                                "program, give its PID or its name");
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_set(error,
                         "it is the core of a 32-bit process, and only those of " MACHINE_NAME
                         " can be read; try gdb");
    if (header->e_machine != MACHINE_ELF)
        return error_set(error, "it is from another architecture, and only cores of " MACHINE_NAME
                                " can be read; try gdb-multiarch");
    return true;
}

static bool add_segment(struct core_file *file, const Elf64_Phdr *header)
{
    if (header->p_type != PT_LOAD && header->p_type != PT_NOTE)
        return true;
    struct core_segment segment = {header->p_vaddr,        header->p_vaddr + header->p_memsz,
                                   header->p_offset,       header->p_filesz,
                                   header->p_flags & PF_X, header->p_flags & PF_W};
    if (segment.offset > LARGEST_FILE || segment.size > LARGEST_FILE)
        return false;
    if (segment.size)
        file->whole_size = MAX(file->whole_size, segment.offset + segment.size);
    if (header->p_type == PT_NOTE) {
        arrput(file->notes, segment);
        return true;
    }
    if (header->p_memsz)
        arrput(file->segments, segment);
    return segment.start <= segment.end && segment.size <= header->p_memsz;
}

/* With very many, the kernel puts their number at the end of the file, which may be cut off. But
 * its notes begin where their headers end. */
static uint64_t count_segments(struct core_file *file, const Elf64_Ehdr *header)
{
    Elf64_Phdr first;
    Elf64_Shdr section;
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    if (!file->is_by_debugger &&
        core_file_read(file, header->e_phoff, &first, sizeof first) == sizeof first)
        return (first.p_offset - header->e_phoff) / sizeof first;
    return core_file_read(file, header->e_shoff, &section, sizeof section) == sizeof section
               ? section.sh_info
               : PN_XNUM;
}

static bool read_segments(struct core_file *file, const Elf64_Ehdr *header, struct error *error)
{
    uint64_t count = count_segments(file, header);
    if (header->e_phentsize != sizeof(Elf64_Phdr) || count > MOST_SEGMENTS)
        return error_set(error, "it is damaged: its header makes no sense");
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Phdr segment;
        if (core_file_read(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment) <
            sizeof segment)
            return error_set(error, "it is cut short within its headers; check 'ulimit -c' and "
                                    "the free space");
        if (!add_segment(file, &segment))
            return error_set(error, "it is damaged: a segment's size makes no sense");
    }
    array_sort(file->segments, by_start); /* the kernel may order them by size */
    for (size_t i = 1; i < arrlenu(file->segments); i++)
        if (file->segments[i].start < file->segments[i - 1].end)
            return error_set(error, "it is damaged: its segments overlap");
    return true;
}

struct core_file *core_file_open(int fd, struct error *error)
{
    OWNED(core_file) *file = NEW(struct core_file);
    file->fd = fd;
    fstat(fd, &file->status);
    Elf64_Ehdr header = {0};
    if (!read_header(file, &header, error))
        return NULL;
    file->is_by_debugger = header.e_shstrndx != SHN_UNDEF; /* the kernel names no sections */
    return read_segments(file, &header, error) ? TAKE(file) : NULL;
}

void core_file_destroy(struct core_file *file)
{
    if (file->zstd)
        zstd_reader_destroy(file->zstd);
    fd_close(&file->fd);
    arrfree(file->segments);
    arrfree(file->notes);
    free(file);
}

const struct core_segment *core_file_segment(const struct core_file *file, uint64_t address)
{
    const struct core_segment *segment = array_last_up_to(file->segments, start, address);
    return segment && address < segment->end ? segment : NULL;
}

/* How many of `size` bytes at `address` its segment should hold, and where. */
static uint64_t locate(const struct core_file *file, uint64_t address, uint64_t size,
                       uint64_t *offset)
{
    const struct core_segment *segment = core_file_segment(file, address);
    if (!segment || address - segment->start >= segment->size)
        return 0;
    *offset = segment->offset + (address - segment->start);
    return MIN(size, segment->size - (address - segment->start));
}

size_t core_file_read_memory(struct core_file *file, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    for (uint64_t offset, part; (part = locate(file, address + done, size - done, &offset));) {
        size_t got = core_file_read(file, offset, (char *)bytes + done, part);
        done += got;
        if (got < part)
            break;
    }
    return done;
}

void core_file_expect(struct core_file *file, uint64_t address, uint64_t size)
{
    uint64_t offset, part = locate(file, address, size, &offset);
    if (file->zstd && part)
        zstd_reader_expect(file->zstd, offset, part);
}

uint64_t core_file_size(struct core_file *file)
{
    return file->zstd ? zstd_reader_size_up_to(file->zstd, file->whole_size)
                      : MIN((uint64_t)file->status.st_size, file->whole_size);
}
