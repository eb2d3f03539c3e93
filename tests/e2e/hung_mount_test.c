/* Targets whose files are on a mount that does not answer. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/fuse_mount.h"
#include "tests/harness/recording.h"

/* The other tests prove little unless the mount is as bad as a real one. */
TEST(wait_for_the_hung_mount_ignores_sigkill)
{
    struct child mount = fuse_mount_start();
    test_write_file("files/text", "some text");
    ck_assert_str_eq(test_read_file("mnt/text"), "some text");
    test_write_file("files/text", "more text");
    ck_assert_str_eq(test_read_file("mnt/text"), "some text");
    fuse_mount_drop_pages("mnt/text");
    ck_assert_str_eq(test_read_file("mnt/text"), "more text");

    fuse_mount_hang(&mount);
    struct child reader = child_start("cat mnt/text");
    const char *status = test_format("/proc/%d/status", reader.pid);
    while (fuse_mount_count_waiting(&mount) == 0 || strstr(test_read_file(status), "State:\tR"))
        usleep(1000);
    kill(reader.pid, SIGKILL);
    while (!strstr(test_read_file(status), "State:\tD"))
        ck_assert_int_eq(waitpid(reader.pid, NULL, WNOHANG), 0);
    fuse_mount_recover(&mount);
    ck_assert_int_eq(child_finish(&reader).status, 128 + SIGKILL);
}
