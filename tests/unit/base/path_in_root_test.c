#include "base/path_in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

/* The inode, or the negated error. */
static long outcome(int (*look_up)(int, const char *), int root, const char *path)
{
    SCOPED(fd_close) int fd = look_up(root, path);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? (long)status.st_ino : -errno;
}

TEST(a_walk_stays_in_the_root_and_finds_what_the_kernel_finds)
{
    run_ok("touch f && mkdir -p root/a/b && cd root && touch f a/f && ln -s / top && "
           "ln -s ../../.. a/up && ln -s /a/b a/deep && ln -s a/b near && ln -s loop loop && "
           "ln -s ../f a/b/side && ln -s \"$PWD/../f\" out");
    SCOPED(fd_close) int root = open("root", O_PATH | O_CLOEXEC);
    ck_assert_int_eq(outcome(path_in_root_walk, root, "a/up/f"),
                     outcome(path_in_root_walk, root, "f"));
    ck_assert_int_gt(outcome(path_in_root_walk, root, "f"), 0);
    ck_assert_int_eq(outcome(path_in_root_walk, root, "out"), -ENOENT);
    static const char *const names[] = {"",   ".",    "..",   "a",    "b",    "f",   "top",
                                        "up", "deep", "near", "loop", "side", "out", "none"};
    size_t count = COUNT_OF(names);
    for (size_t i = 0; i < count * count * count; i++) {
        const char *path = test_format("%s/%s/%s", names[i % count], names[i / count % count],
                                       names[i / count / count]);
        long walked = outcome(path_in_root_walk, root, path),
             found = outcome(path_in_root_open, root, path);
        /* The kernel gives up at a ".." if anything on the machine is renamed meanwhile. */
        ck_assert_msg(walked == found || found == -EAGAIN, "%s: %ld, not %ld", path, walked, found);
    }
}
