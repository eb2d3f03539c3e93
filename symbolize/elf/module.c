#include "symbolize/elf/module.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/elf_machine.h"
#include "base/array.h"
#include "base/scope.h"
#include "symbolize/elf/elf_file.h"

struct module {
    atomic_size_t references;
    int fd;
    struct stat status; /* when it was opened */
    char *path;
    struct build_id build_id;
    struct root *root;
    struct file_address entry;
    GElf_Phdr *segments; /* array: those that load bytes from the file */
};

struct Elf *module_open_elf(const struct module *module)
{
    return elf_file_begin(module->fd);
}

static bool read_headers(struct module *module, Elf *elf)
{
    GElf_Ehdr header;
    size_t count = 0;
    if (!elf || !gelf_getehdr(elf, &header) || header.e_machine != MACHINE_ELF ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || elf_getphdrnum(elf, &count) != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_LOAD && segment.p_filesz)
            arrput(module->segments, segment);
    }
    if (!module->segments)
        return false;
    module->entry.value = header.e_entry;
    module->build_id = build_id_of(elf);
    return true;
}

struct module *module_create(int fd, const char *path)
{
    struct module *module = NEW(struct module);
    atomic_init(&module->references, 1);
    module->fd = fd;
    if (fd >= 0)
        fstat(fd, &module->status);
    module->path = memory_copy_text(path);

    Elf *elf = module_open_elf(module);
    bool readable = read_headers(module, elf);
    elf_end(elf);
    if (!readable)
        fd_close(&module->fd);
    return module;
}

struct module *module_create_from_memory(const void *bytes, size_t size, const char *path)
{
    int fd = memfd_create("stacktap-module", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size)
        fd_close(&fd);
    return module_create(fd, path);
}

struct module *module_create_in_root(int fd, const char *path, struct root *root)
{
    struct module *module = module_create(fd, path);
    module->root = root_retain(root);
    return module;
}

struct module *module_create_saved(const char *path, const char *build_id)
{
    /* The id becomes part of paths and of a command line. */
    size_t length = strspn(build_id, "0123456789abcdef");
    if (!length || build_id[length] || length >= sizeof(struct build_id))
        return module_create(-1, path);
    struct module *module = module_create(root_open(NULL, path), path);
    if (strcmp(module->build_id.text, build_id) == 0)
        return module;
    module_release(module);
    module = module_create(-1, path);
    memcpy(module->build_id.text, build_id, length);
    return module;
}

struct module *module_retain(struct module *module)
{
    atomic_fetch_add(&module->references, 1);
    return module;
}

void module_release(struct module *module)
{
    if (!module || atomic_fetch_sub(&module->references, 1) > 1)
        return;
    fd_close(&module->fd);
    arrfree(module->segments);
    root_release(module->root);
    free(module->path);
    free(module);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_build_id(const struct module *module)
{
    return module->build_id.text;
}

const struct root *module_root(const struct module *module)
{
    return module->root;
}

bool module_is_readable(const struct module *module)
{
    return module->fd >= 0;
}

bool module_was_overwritten(const struct module *module)
{
    const struct stat *then = &module->status;
    struct stat now;
    if (module->fd < 0 || fstat(module->fd, &now) != 0)
        return false;
    if (now.st_size != then->st_size)
        return true;
    /* A copy can keep the time, and touch(1) changes nothing else, so a build id decides. */
    if (!*module->build_id.text)
        return now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
               now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
    struct module *present = module_create(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path);
    bool differs = strcmp(present->build_id.text, module->build_id.text) != 0;
    module_release(present);
    return differs;
}

int module_descriptor(const struct module *module)
{
    return module->fd;
}

struct file_address module_entry(const struct module *module)
{
    return module->entry;
}

/* How well a segment explains an executable mapping; 0 if not at all. lld and mold pack segments,
 * so one page of the file can belong to several, each with its own distance to its address. */
static int mapping_fit(const GElf_Phdr *segment, uint64_t size, uint64_t file_offset)
{
    uint64_t page_mask = getauxval(AT_PAGESZ) - 1;
    uint64_t first = segment->p_offset & ~page_mask;
    uint64_t end = (segment->p_offset + segment->p_filesz + page_mask) & ~page_mask;
    if (file_offset >= end || file_offset + size <= first)
        return 0;
    return (segment->p_flags & PF_X ? 4 : 1) + (file_offset == first) + (file_offset + size == end);
}

struct load_bias module_bias(const struct module *module, uint64_t start, uint64_t size,
                             uint64_t file_offset)
{
    uint64_t distance = 0;
    int best_fit = 0;
    array_each(segment, module->segments) {
        int fit = mapping_fit(segment, size, file_offset);
        if (fit > best_fit) {
            best_fit = fit;
            distance = segment->p_vaddr - segment->p_offset;
        }
    }
    return (struct load_bias){start - file_offset - distance};
}

struct module_code module_code(const struct module *module)
{
    struct module_code code = {0};
    array_each(segment, module->segments) {
        if (!(segment->p_flags & PF_X))
            continue;
        if (!code.end.value || segment->p_vaddr < code.start.value) {
            code.start.value = segment->p_vaddr;
            code.file_offset = segment->p_offset;
        }
        if (segment->p_vaddr + segment->p_filesz > code.end.value)
            code.end.value = segment->p_vaddr + segment->p_filesz;
    }
    return code;
}

size_t module_read(const struct module *module, struct file_address address, void *bytes,
                   size_t size)
{
    array_each(segment, module->segments) {
        uint64_t within = address.value - segment->p_vaddr;
        if (within >= segment->p_filesz)
            continue;
        if (size > segment->p_filesz - within)
            size = segment->p_filesz - within;
        ssize_t got = pread(module->fd, bytes, size, (off_t)(segment->p_offset + within));
        return got < 0 ? 0 : (size_t)got;
    }
    return 0;
}
