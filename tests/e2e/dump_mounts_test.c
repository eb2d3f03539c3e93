/* dump names the mount that a thread waits on, but only if it does not answer. */
#include <unistd.h>

#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/fuse_mount.h"

static struct child start_mount(void)
{
    struct child mount = fuse_mount_start();
    test_write_file("files/data", "some bytes");
    run_ok("ln -s mnt link");
    return mount;
}

static void set_off(struct child *target)
{
    fputs("\n", target->in);
    fflush(target->in);
}

/* Returns once the target's request has reached the hung mount, and it sleeps. */
static void hang_under(struct child *mount, struct child *target)
{
    fuse_mount_hang(mount);
    set_off(target);
    while (!fuse_mount_count_waiting(mount))
        usleep(1000);
    run_ok("while grep -q ') R' /proc/%d/task/*/stat; do sleep 0.01; done", target->pid);
}

static const char *mount_point(void)
{
    return test_format("%s/mnt", (char *)test_keep(get_current_dir_name()));
}

static json_t *wait_of_user(pid_t pid)
{
    return dumped_at(dumped_thread(dump_of(pid, ""), "user"), "wait");
}

static const struct {
    const char *arguments, *phrase;
    bool is_inferred;
} uses[] = {
    {"read mnt/data", "in pread64 on /", false},
    {"fstat mnt/data", "stat", false},
    {"stat mnt/data", " on mnt/data, for the mount", false},
    {"stat $PWD/files/../mnt/./data", "/files/../mnt/./data, for the mount", false},
    {"stat link/data", "stat", true},
    {"close mnt/data", "in close, for the mount", true},
    {"fault mnt/data", "in a page fault, for the mount", true},
};

TEST_EACH(a_hung_mount_is_named, COUNT_OF(uses))
{
    struct child mount = start_mount();
    struct child target = target_start(test_format("file_user %s", uses[_i].arguments));
    hang_under(&mount, &target);
    json_t *wait = wait_of_user(target.pid);
    ck_assert_str_eq(dumped_text(wait, "hung_mount.point"), mount_point());
    ck_assert_str_eq(dumped_text(wait, "hung_mount.type"), "fuse");
    ck_assert_int_eq(json_is_true(dumped_at(wait, "hung_mount.inferred")), uses[_i].is_inferred);
    assert_contains(dumped_text(wait, "phrase"), uses[_i].phrase);
}

TEST(a_hung_mount_is_in_the_first_line)
{
    struct child mount = start_mount(), target = target_start("file_user read mnt/data");
    hang_under(&mount, &target);
    char *text = run_ok("stacktap dump %d", target.pid).out;
    assert_contains(text, "(fuse), which does not answer");
    ck_assert_str_eq(
        strsep(&text, "\n"),
        test_format("HUNG MOUNT %s (fuse): no answer in 1.0 s, to 1 thread or to stacktap",
                    mount_point()));
}

/* Root's own requests never reach the server of such a mount. */
TEST(a_hung_mount_that_only_its_owner_may_use_is_named)
{
    start_mount();
    run_ok("mkdir own && cp %s . && chmod -R a+rX files file_user && chmod a+rx .",
           test_built("targets/file_user"));
    struct child mount = target_start("fuse_server files own 4243");
    struct child target =
        target_start("setpriv --reuid 4243 --regid 4243 --clear-groups ./file_user read own/data");
    hang_under(&mount, &target);
    assert_contains(dumped_text(wait_of_user(target.pid), "hung_mount.point"), "/own");
}

TEST_EACH(a_slow_mount_is_not_called_hung, 2)
{
    struct child mount = start_mount();
    struct child target = target_start(_i ? "file_user read mnt/data" : "file_user stat mnt/data");
    fuse_mount_slow_down(&mount, 150);
    set_off(&target);
    json_t *dump = dump_when_waiting(target.pid, "", "user", _i ? "disk" : "file");
    assert_lacks(dumped_show(dump), "hung_mount");
}

TEST(an_idle_process_with_files_on_a_hung_mount_is_not_said_to_wait_on_it)
{
    struct child mount = start_mount(), target = target_start("file_user nothing mnt/data");
    fuse_mount_hang(&mount);
    set_off(&target);
    assert_lacks(dumped_show(dump_when_waiting(target.pid, "", "user", "signal")), "hung_mount");
    ck_assert_int_eq(fuse_mount_count_waiting(&mount), 0);
}

/* The thread waits on the second mount, and the first would seem as dead. */
TEST_EACH(of_two_hung_mounts_the_wrong_one_is_never_named, 2)
{
    struct child first = start_mount();
    run_ok("mkdir 'mnt 2'");
    struct child second = target_start("fuse_server files 'mnt 2'");
    struct child target =
        target_start(test_format("file_user %s 'mnt 2/data' mnt/data", _i ? "fault" : "read"));
    fuse_mount_hang(&first);
    hang_under(&second, &target);
    json_t *wait = wait_of_user(target.pid);
    if (_i)
        assert_lacks(dumped_show(wait), "hung_mount");
    else
        ck_assert_str_eq(dumped_text(wait, "hung_mount.point"), test_format("%s 2", mount_point()));
}

/* One thread holds the epoll instance's lock, which a read of its fdinfo needs. */
TEST(an_epoll_that_polls_a_hung_mount_does_not_hang_the_dump)
{
    struct child mount = start_mount(), target = target_start("file_user epoll mnt/data");
    hang_under(&mount, &target);
    const char *text = run_ok("timeout -s KILL 10 stacktap dump %d", target.pid).out;
    assert_contains(text, "in epoll_wait");
    assert_contains(text, "HUNG MOUNT");
}
