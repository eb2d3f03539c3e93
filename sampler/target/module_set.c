#include "sampler/target/module_set.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/regular_file.h"
#include "sampler/target/proc.h"

enum { LARGEST_VDSO = 1 << 20 };

static const char deleted_suffix[] = " (deleted)";

struct member {
    uint64_t identity;
    struct module *module;
};

struct known_root {
    uint64_t identity;
    struct root *root;
};

struct module_set {
    struct member *members;   /* array */
    struct known_root *roots; /* array */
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
    array_each(known, set->roots)
        root_release(known->root);
    arrfree(set->roots);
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
        SCOPED(fd_close) int fd = routes[i] ? regular_file_open(process, routes[i]) : -1;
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

static uint64_t identify_directory(int directory, const char *path)
{
    struct statx status = {0};
    statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
    uint64_t facts[] = {status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor,
                        status.stx_ino};
    return hash_bytes(facts, sizeof facts);
}

/* Borrowed from the set. NULL if the process has the same root as we have. */
static struct root *root_of(struct module_set *set, int process)
{
    SCOPED(fd_close) int fd = openat(process, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    uint64_t identity = identify_directory(fd, "");
    if (identity == identify_directory(AT_FDCWD, "/"))
        return NULL;
    array_each(known, set->roots)
        if (known->identity == identity)
            return known->root;
    SCOPED(pointer_free) char *prefix = proc_read_link(process, "root");
    struct root *root = root_create(fd_take(&fd), prefix ? prefix : "/");
    arrput(set->roots, ((struct known_root){identity, root}));
    return root;
}

static struct module *open_file(struct module_set *set, int process, struct remote remote,
                                const struct map_entry *entry)
{
    /* Anyone may read this link, which unlike maps escapes nothing; following it is privileged. */
    struct proc_path link = proc_path("map_files/%" PRIx64 "-%" PRIx64, entry->start, entry->end);
    SCOPED(pointer_free) char *path = proc_read_link(process, link.text);
    if (!path)
        path = memory_copy_text(entry->name);
    SCOPED(fd_close) int fd = regular_file_open(process, link.text);
    if (fd < 0)
        fd = open_by_path(process, remote, entry, path);
    remove_deleted_suffix(path);

    uint64_t identity = identify(fd, path);
    struct module *known = find(set, identity);
    return known ? known
                 : add(set, identity,
                       module_create_in_root(fd_take(&fd), path, root_of(set, process)));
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
