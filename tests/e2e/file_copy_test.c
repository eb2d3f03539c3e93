/* Copies of files that only a target's user may read. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/duration.h"
#include "base/proxy.h"
#include "target/live/mapped_file.h"
#include "target/module_set.h"
#include "tests/harness/fuse_mount.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

struct mapping {
    int process;
    struct map_entry entry;
    struct mapped_file file;
};

/* Maps a file's first page into our own process, at `address` unless that is 0. */
static struct mapping map_file(const char *path, uint64_t address)
{
    require_root();
    SCOPED(fd_close) int fd = open(path, O_RDONLY);
    void *page =
        mmap((void *)address, 1, PROT_READ, MAP_PRIVATE | (address ? MAP_FIXED : 0), fd, 0);
    ck_assert(page != MAP_FAILED);
    uint64_t start = (uint64_t)page;
    struct mapping mapping = {
        .process = open("/proc/self", O_PATH),
        .entry = {.start = start,
                  .end = start + (uint64_t)getpagesize(),
                  .name = test_format("%s", path)},
        .file = {.handle = -1, .is_owners_only = true},
    };
    ck_assert_int_eq(fstat(fd, &mapping.file.status), 0);
    const char *link = test_format("map_files/%lx-%lx", start, mapping.entry.end);
    SCOPED(fd_close) int linked = openat(mapping.process, link, O_PATH);
    if (linked < 0)
        test_skip("following map_files takes CAP_SYS_ADMIN");
    return mapping;
}

static bool can_copy(const struct mapping *mapping)
{
    SCOPED(fd_close)
    int handle = mapped_file_copy(mapping->process, &mapping->entry, &mapping->file.status).handle;
    return handle >= 0;
}

TEST(file_mapped_in_place_of_the_one_found_is_not_copied)
{
    run_ok("echo a >first; echo b >second; touch -r first second");
    struct mapping first = map_file("first", 0);
    ck_assert(can_copy(&first));
    map_file("second", first.entry.start);
    ck_assert(!can_copy(&first));
}

static void tell_pid(void *data, struct proxy_fds *fds)
{
    (void)fds;
    *(pid_t *)data = getpid();
}

static pid_t next_proxy(void)
{
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    ck_assert_int_eq(proxy_call(proxy, tell_pid, NULL, SECOND), PROXY_DONE);
    return *(pid_t *)proxy_data(proxy);
}

TEST(proxy_that_borrowed_ids_is_not_used_again)
{
    struct mapping mapping = map_file("/bin/sh", 0);
    pid_t before = next_proxy();
    ck_assert_int_eq(next_proxy(), before);
    ck_assert(can_copy(&mapping));
    ck_assert_int_ne(next_proxy(), before);
}

static bool opens_as_copy(struct module_set *set, struct mapping *mapping)
{
    struct remote remote = {.pid = getpid(), .tid = getpid(), .mem_fd = -1};
    struct module *module =
        module_set_open_file(set, mapping->process, remote, &mapping->entry, &mapping->file);
    bool is_copy = module_is_readable(module) && !module_is_rebuilt(module);
    module_release(module);
    return is_copy;
}

TEST(copies_share_a_budget)
{
    struct mapping mapping = map_file("/bin/sh", 0);
    run_ok("cp /bin/sh large && truncate -s 512M large");
    struct module *large = module_create(open("large", O_RDONLY), "large");
    module_mark_copied(large);
    struct module_set *set = module_set_create();
    ck_assert(!opens_as_copy(set, &mapping));
    module_release(large);
    ck_assert(opens_as_copy(set, &mapping));
    ck_assert_int_eq(module_total_copied(), mapping.file.status.st_size);
    module_set_destroy(set);
    ck_assert_int_eq(module_total_copied(), 0);
}

TEST(slow_copy_is_given_up_once_and_is_no_hung_mount)
{
    struct child mount = fuse_mount_start();
    run_ok("cp /bin/sh files/large && truncate -s 200M files/large");
    struct mapping mapping = map_file("mnt/large", 0);
    fuse_mount_slow_down(&mount, 10);
    struct module_set *set = module_set_create();
    ck_assert(!opens_as_copy(set, &mapping));
    fuse_mount_hang(&mount);
    ck_assert(!opens_as_copy(set, &mapping));
    ck_assert_int_eq(fuse_mount_count_waiting(&mount), 0);
    ck_assert_uint_eq(blockage_failures(), 0);
    fuse_mount_recover(&mount);
    module_set_destroy(set);
}
