#include "sampler/target/module_set.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "sampler/target/proc.h"

enum { LARGEST_VDSO = 1 << 20 };

static const char deleted_suffix[] = " (deleted)";

struct member {
    uint64_t identity;
    struct module *module;
};

struct module_set {
    struct member *members; /* array */
};

struct module_set *module_set_create(void)
{
    return NEW(struct module_set);
}

void module_set_destroy(struct module_set *set)
{
    array_each(member, set->members)
        module_release(member->module);
    arrfree(set->members);
    free(set);
}

static struct module *find(const struct module_set *set, uint64_t identity)
{
    array_each(member, set->members)
        if (member->identity == identity)
            return module_retain(member->module);
    return NULL;
}

static struct module *add(struct module_set *set, uint64_t identity, struct module *module)
{
    arrput(set->members, ((struct member){identity, module}));
    return module_retain(module);
}

/* The target chooses what is at a path, and merely opening a device or a FIFO can act or block. */
static int open_regular_file(int directory, const char *path)
{
    SCOPED(fd_close) int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(proc_path("/proc/self/fd/%d", handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* By content where possible: on overlayfs and btrfs, maps and stat() number a file differently. */
static bool is_mapped_file(int fd, struct remote remote, const struct map_entry *entry)
{
    char mapped[FILE_HEADER_SIZE], stored[FILE_HEADER_SIZE] = {0};
    struct stat status;
    if (entry->header_address &&
        remote_read(remote, entry->header_address, mapped, sizeof mapped) == sizeof mapped)
        return pread(fd, stored, sizeof stored, 0) > 0 &&
               memcmp(mapped, stored, sizeof mapped) == 0;
    return fstat(fd, &status) == 0 && status.st_ino == entry->inode;
}

static int open_by_path(int process, struct remote remote, const struct map_entry *entry,
                        const char *path)
{
    SCOPED(pointer_free) char *program = proc_read_link(process, "exe");
    SCOPED(pointer_free) char *in_its_root = memory_format("root%s", path);
    /* The kernel gives a chrooted process's paths as we see them, a container's as it does. */
    const char *routes[] = {program && strcmp(program, path) == 0 ? "exe" : NULL, in_its_root,
                            path};
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        SCOPED(fd_close) int fd = routes[i] ? open_regular_file(process, routes[i]) : -1;
        if (fd >= 0 && is_mapped_file(fd, remote, entry))
            return fd_take(&fd);
    }
    return -1;
}

static void remove_deleted_suffix(char *path)
{
    size_t length = strlen(path), suffix_length = sizeof deleted_suffix - 1;
    if (length > suffix_length && strcmp(path + length - suffix_length, deleted_suffix) == 0)
        path[length - suffix_length] = '\0';
}

/* The time and size tell a file that was overwritten in place from what it was. */
static uint64_t identify(int fd, const char *path)
{
    struct stat status = {0};
    if (fd >= 0)
        fstat(fd, &status);
    uint64_t facts[] = {status.st_dev,          status.st_ino,
                        status.st_size,         status.st_mtim.tv_sec,
                        status.st_mtim.tv_nsec, hash_bytes(path, strlen(path))};
    return hash_bytes(facts, sizeof facts);
}

static struct module *open_file(struct module_set *set, int process, struct remote remote,
                                const struct map_entry *entry)
{
    /* Anyone may read this link, which unlike maps escapes nothing; following it is privileged. */
    struct proc_path link = proc_path("map_files/%" PRIx64 "-%" PRIx64, entry->start, entry->end);
    SCOPED(pointer_free) char *path = proc_read_link(process, link.text);
    if (!path)
        path = memory_copy_text(entry->name);
    SCOPED(fd_close) int fd = open_regular_file(process, link.text);
    if (fd < 0)
        fd = open_by_path(process, remote, entry, path);
    remove_deleted_suffix(path);

    uint64_t identity = identify(fd, path);
    struct module *known = find(set, identity);
    return known ? known : add(set, identity, module_create(fd_take(&fd), path));
}

static struct module *open_vdso(struct module_set *set, struct remote remote,
                                const struct map_entry *entry)
{
    size_t size = entry->end - entry->start < LARGEST_VDSO ? entry->end - entry->start : 0;
    SCOPED(pointer_free) char *image = memory_allocate(size, 1);
    size = remote_read(remote, entry->start, image, size);
    uint64_t identity = hash_bytes(image, size);
    struct module *known = find(set, identity);
    return known ? known : add(set, identity, module_create_from_memory(image, size, entry->name));
}

struct module *module_set_open(struct module_set *set, int process, struct remote remote,
                               const struct map_entry *entry)
{
    return entry->inode ? open_file(set, process, remote, entry) : open_vdso(set, remote, entry);
}
