#include "target/module_set.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "target/code_proof.h"
#include "target/live/descriptor.h"
#include "target/live/descriptor_budget.h"
#include "target/live/proc.h"
#include "target/loaded_image.h"

enum { LARGEST_VDSO = 1 << 20 };

enum { GROWTH_ALLOWANCE = 64 };

enum { COPY_BUDGET = 512 << 20, SLOW_FILES_KEPT = 64 };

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
    size_t last_kept;
    int64_t unopened;
    /* A ring of the identities whose copy ran out of time. Each new try would stall sampling. */
    uint64_t slow_files[SLOW_FILES_KEPT];
    size_t slow_count;
};

struct module_set *module_set_create(void)
{
    return NEW(struct module_set);
}

static void forget_roots(struct module_set *set)
{
    array_each(known, set->roots)
        root_release(known->root);
    arrfree(set->roots);
}

void module_set_destroy(struct module_set *set)
{
    array_each(member, set->members)
        module_release(member->module);
    arrfree(set->members);
    forget_roots(set);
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

bool module_set_may_open(struct module_set *set)
{
    bool has_room = descriptor_budget_has_room();
    set->unopened += !has_room;
    return has_room;
}

struct module *module_set_placeholder(struct module_set *set, const char *path)
{
    uint64_t identity = hash_bytes(path, strlen(path));
    struct module *known = find(set, identity);
    return known ? known : add(set, identity, module_create(-1, path));
}

static struct module *rebuild(struct module_set *set, struct remote remote,
                              const struct map_entry *entry, const char *path)
{
    char header[FILE_HEADER_SIZE];
    size_t size = remote_read(remote, entry->header_address, header, sizeof header);
    uint64_t identity = hash_pair(hash_pair(hash_bytes(header, size), entry->inode),
                                  hash_bytes(path, strlen(path)));
    struct module *module = find(set, identity);
    if (module)
        return module;
    if (!module_set_may_open(set))
        return module_set_placeholder(set, path);
    module = loaded_image_rebuild(remote, entry->header_address, path);
    /* It may have been unloaded meanwhile. */
    if (module && code_proof_hash(remote, entry->header_address) != hash_bytes(header, size))
        module_release(TAKE(module));
    if (module)
        module_mark_rebuilt(module);
    return module ? add(set, identity, module) : module_set_placeholder(set, path);
}

/* The time and size tell a file that was overwritten in place from what it was. */
static uint64_t identify(const struct stat *status, const char *path)
{
    uint64_t facts[] = {status->st_dev,          status->st_ino,
                        status->st_size,         status->st_mtim.tv_sec,
                        status->st_mtim.tv_nsec, hash_bytes(path, strlen(path))};
    return hash_bytes(facts, sizeof facts);
}

static uint64_t identify_directory(int fd)
{
    struct statx status = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
    /* Before Linux 5.8. Only this tells apart mount namespaces that have one root folder. */
    if (!(status.stx_mask & STATX_MNT_ID))
        status.stx_mnt_id = (uint64_t)descriptor_mount_id(gettid(), fd);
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
    uint64_t identity = identify_directory(fd);
    SCOPED(fd_close) int own = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (own >= 0 && identity == identify_directory(own))
        return NULL;
    array_each(known, set->roots)
        if (known->identity == identity)
            return known->root;
    SCOPED(pointer_free) char *prefix = proc_read_link(process, "root");
    struct root *root = root_create(fd_take(&fd), prefix ? prefix : "/");
    arrput(set->roots, ((struct known_root){identity, root}));
    return root;
}

/* Gives a handle, or -1. */
static int copy_file(struct module_set *set, int process, const struct map_entry *entry,
                     const struct stat *status, uint64_t identity)
{
    if (status->st_size > COPY_BUDGET - module_total_copied())
        return -1;
    for (size_t i = 0; i < SLOW_FILES_KEPT; i++)
        if (set->slow_files[i] == identity)
            return -1;
    struct file_copy copy = mapped_file_copy(process, entry, status);
    if (copy.is_too_slow)
        set->slow_files[set->slow_count++ % SLOW_FILES_KEPT] = identity;
    return copy.handle;
}

struct module *module_set_open_file(struct module_set *set, int process, struct remote remote,
                                    const struct map_entry *entry, struct mapped_file *file)
{
    SCOPED(fd_close) int handle = fd_take(&file->handle);
    if (handle < 0 && !file->is_owners_only)
        return rebuild(set, remote, entry, file->path);
    uint64_t identity = identify(&file->status, file->path);
    struct module *module = find(set, identity);
    if (module)
        return module;
    if (!module_set_may_open(set))
        return module_set_placeholder(set, file->path);
    if (handle < 0)
        handle = copy_file(set, process, entry, &file->status, identity);
    if (handle >= 0)
        module = module_create_by_handle(fd_take(&handle), file->is_owners_only ? 0 : entry->device,
                                         file->path, root_of(set, process));
    if (module && file->is_owners_only)
        module_mark_copied(module);
    return module ? add(set, identity, module) : rebuild(set, remote, entry, file->path);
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

struct module *module_set_open_special(struct module_set *set, struct remote remote,
                                       const struct map_entry *entry)
{
    return strcmp(entry->name, "[vdso]") == 0 ? open_vdso(set, remote, entry)
                                              : module_set_placeholder(set, entry->name);
}

static int by_pointer(const void *left, const void *right)
{
    return COMPARE((uintptr_t) * (struct module *const *)left,
                   (uintptr_t) * (struct module *const *)right);
}

bool module_set_keep_only(struct module_set *set, struct module **used)
{
    array_sort(used, by_pointer);
    size_t kept = 0, count = arrlenu(set->members);
    for (size_t i = 0; i < count; i++) {
        struct member member = set->members[i];
        if (used && bsearch(&member.module, used, arrlenu(used), sizeof *used, by_pointer))
            set->members[kept++] = member;
        else
            module_release(member.module);
    }
    if (kept < count)
        arrsetlen(set->members, kept);
    set->last_kept = kept;
    forget_roots(set); /* a module keeps its own */
    return kept < count;
}

bool module_set_has_grown(const struct module_set *set)
{
    return arrlenu(set->members) > 2 * set->last_kept + GROWTH_ALLOWANCE;
}

int64_t module_set_unopened(const struct module_set *set)
{
    return set->unopened;
}
