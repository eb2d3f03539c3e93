#include "symbolize/elf/module.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/elf_machine.h"
#include "base/array.h"
#include "base/id_index.h"
#include "base/regular_file.h"
#include "base/scope.h"
#include "symbolize/elf/elf_file.h"

enum { MOST_SEGMENTS = 128 };

struct module {
    atomic_size_t references;
    int fd;
    struct stat status; /* when it was opened */
    uint64_t device;
    bool is_rebuilt, is_copied;
    char *path;
    struct build_id build_id;
    struct root *root;
    struct file_address entry;
    struct runtime_symbols runtime_symbols;
    GElf_Phdr *segments; /* array: those that load bytes from the file, or are only data */
};

/* Global, since a module outlives the set that opened it. */
static _Atomic int64_t total_copied;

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
        if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_LOAD &&
            (segment.p_filesz || (segment.p_flags & (PF_W | PF_X)) == PF_W))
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

    /* Files of /proc look empty, and reading some of them has side effects. */
    Elf *elf = module->status.st_size ? module_open_elf(module) : NULL;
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
    struct module *module = fd < 0 ? NULL : module_create_by_handle(fd, 0, path, NULL);
    return module ? module : module_create(-1, path);
}

/* What a proxy found in a file's headers. No segments if it is no module. */
struct headers {
    char location[PATH_MAX]; /* to open, unless a handle is given */
    bool is_open;
    struct stat status;
    struct build_id build_id;
    struct file_address entry;
    bool wants_symbols;
    struct runtime_symbols runtime_symbols;
    size_t segment_count;
    GElf_Phdr segments[MOST_SEGMENTS];
};

static void describe(void *data, struct proxy_fds *fds)
{
    struct headers *headers = data;
    int fd = *headers->location ? regular_file_open(AT_FDCWD, headers->location)
                                : regular_file_reopen(fds->given[0]);
    if (*headers->location)
        fds->result = regular_file_handle(fd);
    struct module *module = module_create(fd, "");
    headers->is_open = fd >= 0;
    headers->status = module->status;
    headers->build_id = module->build_id;
    headers->entry = module->entry;
    headers->segment_count = MIN(arrlenu(module->segments), (size_t)MOST_SEGMENTS);
    for (size_t i = 0; i < headers->segment_count; i++)
        headers->segments[i] = module->segments[i];
    Elf *elf = headers->wants_symbols ? module_open_elf(module) : NULL;
    headers->runtime_symbols = runtime_symbols_read(elf);
    elf_end(elf);
    module_release(module);
}

/* Fills `headers`, which is zero but for `wants_symbols`. Uses `*handle`, or sets it from
 * `location`. False if the mount does not answer. A file that crashes the proxy is no module. */
static bool read_by_proxy(struct headers *headers, int *handle, const char *location,
                          struct blockage blockage)
{
    snprintf(headers->location, sizeof headers->location, "%s", location);
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    void *data = proxy ? memcpy(proxy_data(proxy), headers, sizeof *headers) : NULL;
    struct proxy_fds fds = {{*handle, -1}, -1};
    uint64_t failures = blockage_failures();
    if (blockage_call(&proxy, describe, &fds, blockage) && data)
        memcpy(headers, data, sizeof *headers);
    headers->segment_count = MIN(headers->segment_count, (size_t)MOST_SEGMENTS);
    headers->build_id.text[sizeof headers->build_id.text - 1] = '\0';
    if (*location)
        *handle = fds.result;
    return blockage_failures() == failures;
}

static struct module *create_by_proxy(int handle, const char *location, uint64_t device,
                                      const char *path)
{
    SCOPED(fd_close) int owned = handle;
    struct headers headers = {.wants_symbols = true};
    if (!read_by_proxy(&headers, &owned, location, blockage_of_file(device, path)))
        return NULL;
    struct module *module = module_create(-1, path);
    if (!headers.segment_count)
        return module;
    module->fd = fd_take(&owned);
    module->device = device;
    module->status = headers.status;
    module->build_id = headers.build_id;
    module->entry = headers.entry;
    module->runtime_symbols = headers.runtime_symbols;
    for (size_t i = 0; i < headers.segment_count; i++)
        arrput(module->segments, headers.segments[i]);
    return module;
}

struct module *module_create_by_handle(int handle, uint64_t device, const char *path,
                                       struct root *root)
{
    struct module *module = create_by_proxy(handle, "", device, path);
    if (module)
        module->root = root_retain(root);
    return module;
}

struct module *module_create_by_path(const char *location, const char *path)
{
    /* Only the mount could tell its device, so the folder stands for that. */
    const char *last_slash = strrchr(location, '/');
    uint64_t folder = hash_bytes(location, last_slash ? (size_t)(last_slash - location) : 0);
    struct module *module = create_by_proxy(-1, location, folder, path);
    return module ? module : module_create(-1, path);
}

struct module *module_create_absent(const char *path, const char *build_id)
{
    struct module *module = module_create(-1, path);
    snprintf(module->build_id.text, sizeof module->build_id.text, "%s", build_id);
    return module;
}

struct module *module_create_saved(const char *path, const char *build_id)
{
    /* The id becomes part of paths and of a command line. */
    size_t length = strspn(build_id, "0123456789abcdef");
    if (!length || build_id[length] || length >= sizeof(struct build_id))
        return module_create(-1, path);
    struct module *module = module_create_by_path(path, path);
    if (strcmp(module->build_id.text, build_id) == 0)
        return module;
    module_release(module);
    return module_create_absent(path, build_id);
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
    if (module->is_copied)
        total_copied -= module->status.st_size;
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

void module_mark_rebuilt(struct module *module)
{
    module->is_rebuilt = true;
}

bool module_is_rebuilt(const struct module *module)
{
    return module->is_rebuilt;
}

void module_mark_copied(struct module *module)
{
    module->is_copied = true;
    total_copied += module->status.st_size;
}

int64_t module_total_copied(void)
{
    return total_copied;
}

const struct stat *module_status(const struct module *module)
{
    return &module->status;
}

struct blockage module_blockage(const struct module *module)
{
    return blockage_of_file(module->device, module->path);
}

struct file_place module_place(const struct module *module)
{
    struct file_place place = file_place_named("the mount that holds %s", module->path);
    place.id = module->device ? module->device : place.id;
    return place;
}

enum module_state module_check(const struct module *module)
{
    struct headers now = {0};
    int handle = module->fd;
    if (handle < 0)
        return MODULE_INTACT;
    if (!read_by_proxy(&now, &handle, "", module_blockage(module)))
        return MODULE_UNREACHABLE;
    const struct stat *then = &module->status;
    /* A copy can keep the time, and touch(1) changes nothing else, so a build id decides. */
    bool is_same = *module->build_id.text ? strcmp(now.build_id.text, module->build_id.text) == 0
                                          : now.status.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                                                now.status.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    bool is_intact = !now.is_open || (is_same && now.status.st_size == then->st_size);
    return is_intact ? MODULE_INTACT : MODULE_OVERWRITTEN;
}

void module_open(struct module *module)
{
    if (module->fd < 0 || !(fcntl(module->fd, F_GETFL) & O_PATH))
        return;
    SCOPED(fd_close) int handle = module->fd;
    module->fd = regular_file_reopen(handle);
}

void module_forget_file(struct module *module)
{
    module->fd = -1;
}

bool module_is_writable(const struct module *module, struct file_address address)
{
    array_each(segment, module->segments)
        if (segment->p_flags & PF_W && address.value - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

int module_descriptor(const struct module *module)
{
    return module->fd;
}

struct runtime_symbol_place module_runtime_symbol(const struct module *module,
                                                  enum runtime_symbol symbol)
{
    return module->runtime_symbols.places[symbol];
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
    if (!segment->p_filesz || file_offset >= end || file_offset + size <= first)
        return 0;
    return (segment->p_flags & PF_X ? 4 : 1) + (file_offset == first) + (file_offset + size == end);
}

/* Two executable segments may fit equally well, and then only the header's place tells. */
struct load_bias module_bias_by_header(const struct module *module, uint64_t start, uint64_t size,
                                       uint64_t file_offset, uint64_t header)
{
    uint64_t distance = 0;
    int best_fit = 0;
    array_each(segment, module->segments) {
        uint64_t own = segment->p_vaddr - segment->p_offset;
        uint64_t first = module->segments->p_vaddr - module->segments->p_offset;
        int fit = mapping_fit(segment, size, file_offset);
        if (fit && segment->p_flags & PF_X && start - file_offset - own == header - first)
            fit *= 2;
        if (fit > best_fit) {
            best_fit = fit;
            distance = own;
        }
    }
    return (struct load_bias){start - file_offset - distance};
}

struct load_bias module_bias(const struct module *module, uint64_t start, uint64_t size,
                             uint64_t file_offset)
{
    return module_bias_by_header(module, start, size, file_offset, 0);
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
