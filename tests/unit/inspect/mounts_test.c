#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/mounts.h"
#include "tests/harness/test.h"

static struct mounts example(void)
{
    return mounts_parse(
        memory_copy_text("21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                         "30 21 0:40 / /srv rw - autofs systemd-1 rw\n"
                         "31 30 0:41 / /srv rw shared:2 master:3 - nfs4 host:/export rw,hard\n"
                         "32 31 0:42 / /srv/my\\040files rw - fuse.sshfs me@host: rw,user_id=7\n"
                         "cut - short\n"
                         "33 21 0:43 / /sys/fs/fuse/connections rw - fusectl fusectl rw\n"));
}

TEST(mountinfo_gives_points_types_and_servers)
{
    SCOPED(mounts_clear) struct mounts mounts = example();
    ck_assert_uint_eq(arrlenu(mounts.all), 5);
    const struct mount_entry *sshfs = mounts_find_device(&mounts, makedev(0, 42));
    ck_assert_str_eq(sshfs->point, "/srv/my files");
    ck_assert_str_eq(sshfs->type, "fuse.sshfs");
    ck_assert_int_eq(sshfs->server, MOUNT_FUSE);
    ck_assert_int_eq(mounts_find_device(&mounts, makedev(0, 41))->server, MOUNT_NETWORK);
    ck_assert_int_eq(mounts_find_device(&mounts, makedev(0, 43))->server, MOUNT_LOCAL);
}

static const struct {
    const char *path;
    int id;
} paths[] = {
    {"/", 21},           {"/srv", 31},
    {"/srv2/file", 21},  {"//srv/./file", 31},
    {"/srv/../etc", 21}, {"/../srv/my files/a", 32},
};

TEST_EACH(a_path_is_on_the_innermost_and_latest_mount, COUNT_OF(paths))
{
    SCOPED(mounts_clear) struct mounts mounts = example();
    ck_assert_int_eq(mounts_find_path(&mounts, paths[_i].path)->id, paths[_i].id);
}
