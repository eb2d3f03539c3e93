#include "target/live/mapped_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/id_index.h"
#include "base/regular_file.h"
#include "base/scope.h"
#include "target/live/credentials.h"
#include "target/live/proc.h"

enum { LARGEST_COPY = 256 << 20, COPY_PIECE = 128 << 10 };

/* Well short of the time after which a busy proxy is taken for a hung mount. */
#define LONGEST_COPY SECOND

struct search {
    struct map_entry entry; /* its name is no use in the proxy */
    bool has_header;
    char header[FILE_HEADER_SIZE]; /* as it is mapped */
    _Atomic bool is_past_map_lock;
    struct mapped_file found;
};

/* By content where possible: on overlayfs and btrfs, maps and stat() number a file differently. */
static bool is_mapped_file(int fd, const struct search *search)
{
    char stored[FILE_HEADER_SIZE] = {0};
    struct stat status;
    if (search->has_header)
        return pread(fd, stored, sizeof stored, 0) > 0 &&
               memcmp(search->header, stored, sizeof stored) == 0;
    return fstat(fd, &status) == 0 && status.st_ino == search->entry.inode;
}

static int open_by_path(int process, const struct search *search)
{
    SCOPED(pointer_free) char *in_its_root = memory_format("root%s", search->found.path);
    /* The kernel gives a chrooted process's paths as we see them, a container's as it does. */
    const char *routes[] = {in_its_root, search->found.path};
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        SCOPED(fd_close) int fd = regular_file_open(process, routes[i]);
        if (fd >= 0 && is_mapped_file(fd, search))
            return fd_take(&fd);
    }
    return -1;
}

/* This way is open to its owner even after the program has been deleted. */
static int open_as_program(int process, const struct search *search)
{
    SCOPED(pointer_free) char *program = proc_read_link(process, "exe");
    if (!program || strcmp(program, search->found.path) != 0)
        return -1;
    SCOPED(fd_close) int fd = regular_file_open(process, "exe");
    return fd >= 0 && is_mapped_file(fd, search) ? fd_take(&fd) : -1;
}

/* A file may really be called "name (deleted)". */
static void remove_deleted_mark(int process, struct search *search)
{
    char *mark = search->found.path + maps_length_without_deleted(search->found.path);
    SCOPED(fd_close) int same_name = *mark ? open_by_path(process, search) : -1;
    if (same_name < 0)
        *mark = '\0';
}

static struct proc_path link_of(const struct map_entry *entry)
{
    return proc_path("map_files/%" PRIx64 "-%" PRIx64, entry->start, entry->end);
}

/* Another library may have taken its place since the maps were read. Packers wipe their header. */
static bool is_replaced(int fd, const struct search *search)
{
    return search->has_header && memcmp(search->header, ELFMAG, SELFMAG) == 0 &&
           !is_mapped_file(fd, search);
}

static void try_as_owner(int process, int linked, struct search *search)
{
    SCOPED(credentials_restore) struct credentials ours = credentials_borrow(process);
    SCOPED(fd_close) int fd = ours.are_changed ? regular_file_reopen(linked) : -1;
    search->found.is_owners_only =
        fd >= 0 && !is_replaced(fd, search) && fstat(fd, &search->found.status) == 0;
}

static void find(void *data, struct proxy_fds *fds)
{
    struct search *search = data;
    struct mapped_file *found = &search->found;
    int process = fds->given[0];
    /* Anyone may read this link, which unlike maps escapes nothing; following it is privileged. */
    struct proc_path link = link_of(&search->entry);
    SCOPED(fd_close) int linked = openat(process, link.text, O_PATH);
    SCOPED(pointer_free)
    char *path = proc_read_link(process, linked < 0 ? link.text
                                                    : proc_path("/proc/self/fd/%d", linked).text);
    if (path)
        snprintf(found->path, sizeof found->path, "%s", path);
    search->is_past_map_lock = true;

    SCOPED(fd_close) int fd = regular_file_reopen(linked);
    if (fd < 0 && linked >= 0 && errno == EACCES)
        try_as_owner(process, linked, search);
    if (fd >= 0 && is_replaced(fd, search))
        fd_close(&fd);
    if (fd < 0)
        fd = open_by_path(process, search);
    if (fd < 0)
        fd = open_as_program(process, search);
    remove_deleted_mark(process, search);
    if (fd >= 0 && fstat(fd, &found->status) == 0)
        fds->result = regular_file_handle(fd);
}

struct copy_request {
    struct map_entry entry;
    struct stat status; /* of the file that was found */
    bool is_too_slow;
};

static bool is_unchanged(int fd, const struct stat *then)
{
    struct stat now;
    return fstat(fd, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
           now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static void copy(void *data, struct proxy_fds *fds)
{
    struct copy_request *request = data;
    int64_t deadline = clock_now() + LONGEST_COPY;
    SCOPED(fd_close) int linked = openat(fds->given[0], link_of(&request->entry).text, O_PATH);
    SCOPED(fd_close) int memory = memfd_create("stacktap-module", 0);
    SCOPED(credentials_restore) struct credentials ours = credentials_borrow(fds->given[0]);
    SCOPED(fd_close) int fd = ours.are_changed ? regular_file_reopen(linked) : -1;
    /* Another file may have been mapped at these addresses since. */
    if (!is_unchanged(fd, &request->status))
        return;
    for (off_t done = 0, size = request->status.st_size; done < size;) {
        request->is_too_slow = clock_now() > deadline;
        if (request->is_too_slow ||
            sendfile(memory, fd, &done, (size_t)MIN(size - done, COPY_PIECE)) <= 0)
            return;
    }
    if (is_unchanged(fd, &request->status))
        fds->result = regular_file_handle(memory);
}

struct file_copy mapped_file_copy(int process, const struct map_entry *entry,
                                  const struct stat *status)
{
    if (status->st_size > LARGEST_COPY)
        return (struct file_copy){.handle = -1};
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    struct copy_request *request = proxy ? proxy_data(proxy) : NULL;
    if (request)
        *request = (struct copy_request){.entry = *entry, .status = *status};
    struct proxy_fds fds = {{process, -1}, -1};
    bool is_done = blockage_call(&proxy, copy, &fds, blockage_of_file(entry->device, entry->name));
    return (struct file_copy){fds.result, is_done && request && request->is_too_slow};
}

static bool is_program(int process, const struct map_entry *entry)
{
    struct statx program;
    return statx(process, "exe", AT_STATX_DONT_SYNC, STATX_INO, &program) == 0 &&
           program.stx_ino == entry->inode;
}

void mapped_file_find(struct mapped_file *file, int process, struct remote remote,
                      const struct map_entry *entry)
{
    *file = (struct mapped_file){.handle = -1, .is_program = is_program(process, entry)};
    snprintf(file->path, sizeof file->path, "%s", entry->name);
    struct search wanted = {.entry = *entry, .found = *file};
    file->path[maps_length_without_deleted(file->path)] = '\0';
    wanted.has_header = entry->header_address && remote_read_all(remote, entry->header_address,
                                                                 wanted.header, FILE_HEADER_SIZE);
    if (wanted.has_header)
        file->header_hash = wanted.found.header_hash = hash_bytes(wanted.header, FILE_HEADER_SIZE);
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    if (!proxy || blockage_exists(BLOCKAGE_MOUNT, entry->device) || !remote_is_readable(remote)) {
        blockage_count_failure();
        return;
    }
    struct search *search = memcpy(proxy_data(proxy), &wanted, sizeof wanted);
    struct proxy_fds fds = {{process, -1}, -1};
    enum proxy_result result = proxy_call(proxy, find, &fds, blockage_limit(BLOCKAGE_MOUNT));
    if (result == PROXY_DONE) {
        *file = search->found;
        file->handle = fds.result;
    } else if (result == PROXY_DIED) {
        blockage_count_failure();
    } else {
        struct blockage lock = {BLOCKAGE_MAP_LOCK, .id = (uint64_t)remote.pid};
        blockage_add(&proxy,
                     search->is_past_map_lock ? blockage_of_file(entry->device, file->path) : lock);
    }
}
