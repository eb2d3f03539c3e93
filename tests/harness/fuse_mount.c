#include "tests/harness/fuse_mount.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "tests/harness/test.h"

struct child fuse_mount_start(void)
{
    if (unshare(CLONE_NEWNS) != 0)
        test_skip("only root can make a mount namespace");
    ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert(mkdir("files", 0755) == 0 && mkdir("mnt", 0755) == 0);
    struct child server = child_start("fuse_server files mnt");
    const char *line = child_read_line(&server);
    if (strcmp(line, "ready") != 0)
        test_skip(line);
    return server;
}

static int command(struct child *server, const char *line)
{
    ck_assert(fprintf(server->in, "%s\n", line) > 0 && fflush(server->in) == 0);
    return (int)strtol(child_read_line(server), NULL, 10);
}

void fuse_mount_hang(struct child *mount)
{
    command(mount, "hang");
}

void fuse_mount_hang_reads(struct child *mount)
{
    command(mount, "hang reads");
}

void fuse_mount_recover(struct child *mount)
{
    fuse_mount_slow_down(mount, 0);
}

void fuse_mount_slow_down(struct child *mount, int milliseconds)
{
    command(mount, test_format("answer %d", milliseconds));
}

int fuse_mount_count_waiting(struct child *mount)
{
    return command(mount, "count");
}

void fuse_mount_await_request(struct child *mount)
{
    while (fuse_mount_count_waiting(mount) == 0)
        usleep(1000);
}

void fuse_mount_drop_pages(const char *path)
{
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_SYNC | O_CLOEXEC);
    ck_assert_msg(fd >= 0, "cannot open %s", path);
}
