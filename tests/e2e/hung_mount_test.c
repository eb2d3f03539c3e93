/* Targets whose files are on a mount that does not answer. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "tests/harness/fuse_mount.h"
#include "tests/harness/sick_host.h"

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

#define WHOLE_STACK "start_thread;run_computer;library_call;compute$"

/* Which of the target's files is on the mount. */
enum place { LIBRARY, PROGRAM, NEITHER };
enum pages { CACHED, DROPPED };

struct scenario {
    enum place place;
    enum pages pages;
    struct sick_way way;
};

struct stage {
    struct child mount;
    struct sick_run run;
    enum pages pages;
    const char *file; /* on the mount */
};

static struct stage set_up(struct scenario scenario, const char *arguments)
{
    struct stage stage = {.mount = fuse_mount_start(), .pages = scenario.pages};
    run_ok("cc -O2 -shared -fPIC -o library.so '%s' && install '%s' . && "
           "install library.so mount_user files",
           test_source("tests/sources/callback_library.c"), test_built("targets/mount_user"));
    const char *program = scenario.place == PROGRAM ? "mnt/mount_user" : "./mount_user";
    const char *library = scenario.place == LIBRARY ? "mnt/library.so" : "./library.so";
    stage.file = scenario.place == PROGRAM ? program : library;
    stage.run =
        sick_run_prepare(scenario.way, test_format("%s %s %s", program, library, arguments));
    return stage;
}

static void hang(struct stage *stage)
{
    if (stage->pages == CACHED) {
        fuse_mount_hang(&stage->mount);
        return;
    }
    /* A running target would bring its pages straight back. */
    pid_t pid = stage->run.sick.pid;
    kill(pid, SIGSTOP);
    ck_assert_int_eq(waitpid(pid, NULL, WUNTRACED), pid);
    fuse_mount_drop_pages(stage->file);
    fuse_mount_hang(&stage->mount);
    kill(pid, SIGCONT);
}

static const char *warning_of(const struct stage *stage)
{
    return test_format("%s does not answer", stage->file);
}

static void recover(struct stage *stage)
{
    fuse_mount_recover(&stage->mount);
    sick_run_await_helpers();
}

static const struct scenario hung_before[] = {
    {LIBRARY, CACHED, {.command = SICK_RECORD}},
    {LIBRARY, CACHED, {SICK_RECORD, RIGHTS_USER, NULL}},
    {LIBRARY, DROPPED, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {LIBRARY, DROPPED, {SICK_RECORD, RIGHTS_OURS, "--stop all"}},
    {LIBRARY, DROPPED, {SICK_RECORD, RIGHTS_OURS, "--stop never"}},
    {PROGRAM, DROPPED, {.command = SICK_RECORD}},
    {LIBRARY, CACHED, {.command = SICK_DUMP}},
    {LIBRARY, DROPPED, {SICK_DUMP, RIGHTS_USER, "--args"}},
    {PROGRAM, DROPPED, {SICK_DUMP, RIGHTS_NO_PERF, "--stop all"}},
    {PROGRAM, CACHED, {.command = SICK_WATCH}},
    {LIBRARY, DROPPED, {.command = SICK_TOP}},
    {PROGRAM, CACHED, {SICK_TOP, RIGHTS_NO_PERF, NULL}},
    {PROGRAM, DROPPED, {.command = SICK_DAEMON}},
};

TEST_EACH(command_ends_on_time_and_names_the_hung_mount, COUNT_OF(hung_before))
{
    struct stage stage = set_up(hung_before[_i], "");
    hang(&stage);
    sick_run_start(&stage.run);
    const char *stacks = sick_run_finish(&stage.run);
    ck_assert_msg(count_occurrences(stage.run.said, warning_of(&stage)) == 1, "%.3000s",
                  stage.run.said);
    /* What does not depend on the mount is still there. */
    assert_contains(stacks, hung_before[_i].place == LIBRARY ? "doze" : "pause");
    recover(&stage);
}

static const struct scenario hung_during[] = {
    {LIBRARY, CACHED, {.command = SICK_RECORD}},
    {LIBRARY, DROPPED, {SICK_RECORD, RIGHTS_USER, NULL}},
    {PROGRAM, DROPPED, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {PROGRAM, DROPPED, {.command = SICK_TOP}},
    {LIBRARY, DROPPED, {SICK_DAEMON, RIGHTS_NO_PERF, NULL}},
};

TEST_EACH(command_ends_on_time_when_the_mount_hangs_under_it, COUNT_OF(hung_during))
{
    struct stage stage = set_up(hung_during[_i], "");
    sick_run_start(&stage.run);
    sick_run_await_sampling(&stage.run);
    hang(&stage);
    const char *stacks = sick_run_finish(&stage.run);
    /* It may have read all that it needs in time. */
    if (!strstr(stacks, "library_call") || !strstr(stacks, "run_sleeper"))
        assert_contains(stage.run.said, warning_of(&stage));
    recover(&stage);
}

static const struct {
    enum sick_command command;
    int signal;
} signalled[] = {
    {SICK_RECORD, SIGTERM}, {SICK_RECORD, SIGKILL}, {SICK_WATCH, SIGTERM},  {SICK_DUMP, SIGKILL},
    {SICK_TOP, SIGTERM},    {SICK_TOP, SIGKILL},    {SICK_DAEMON, SIGKILL},
};

TEST_EACH(signal_ends_a_command_that_waits_for_the_mount, COUNT_OF(signalled))
{
    enum sick_command command = signalled[_i].command;
    const char *options = command == SICK_RECORD || command == SICK_TOP ? "-d 1m"
                          : command == SICK_WATCH                       ? "--watch 1m"
                                                                        : NULL;
    struct stage stage =
        set_up((struct scenario){LIBRARY, CACHED, {command, RIGHTS_OURS, options}}, "");
    hang(&stage);
    sick_run_start(&stage.run);
    fuse_mount_await_request(&stage.mount);
    int status = sick_run_end(&stage.run, signalled[_i].signal);
    ck_assert_msg(status == 0 || status == 128 + signalled[_i].signal, "status %d: %.3000s", status,
                  stage.run.said);
    recover(&stage);
}

static const struct scenario recovering[] = {
    {LIBRARY, DROPPED, {.command = SICK_DAEMON}},
    {PROGRAM, CACHED, {SICK_DAEMON, RIGHTS_USER, NULL}},
};

TEST_EACH(daemon_has_whole_stacks_again_when_the_mount_recovers, COUNT_OF(recovering))
{
    struct stage stage = set_up(recovering[_i], "");
    hang(&stage);
    sick_run_start(&stage.run);
    sick_run_await_text(&stage.run, warning_of(&stage));
    sick_run_await_windows(&stage.run, 2);
    fuse_mount_recover(&stage.mount);
    sick_run_await_whole_stacks(&stage.run, WHOLE_STACK);
    sick_run_finish(&stage.run);
    sick_run_await_helpers();
}

static const struct {
    bool is_closing, is_during;
    struct sick_way way;
} executing[] = {
    {true, false, {.command = SICK_RECORD}},
    {true, false, {.command = SICK_DUMP}},
    {true, true, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {true, true, {.command = SICK_TOP}},
    {true, true, {.command = SICK_DAEMON}},
    {false, false, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {false, false, {SICK_DUMP, RIGHTS_OURS, "--stop all"}},
    {false, true, {.command = SICK_DAEMON}},
};

/* While execve() loads a program, it holds a lock that ptrace needs. While it closes files, it also
 * holds one that most of the process's files in /proc need. */
TEST_EACH(command_ends_on_time_when_a_target_hangs_in_execve, COUNT_OF(executing))
{
    struct stage stage =
        set_up((struct scenario){NEITHER, CACHED, executing[_i].way},
               executing[_i].is_closing ? "close mnt/library.so" : "load mnt/mount_user");
    if (executing[_i].is_during) {
        sick_run_start(&stage.run);
        sick_run_await_sampling(&stage.run);
    }
    if (executing[_i].is_closing)
        fuse_mount_hang(&stage.mount);
    else
        fuse_mount_hang_reads(&stage.mount);
    target_nudge(&stage.run.sick);
    fuse_mount_await_request(&stage.mount);
    if (!executing[_i].is_during)
        sick_run_start(&stage.run);
    if (executing[_i].way.command == SICK_DAEMON) {
        sick_run_await_windows(&stage.run, 4);
        fuse_mount_recover(&stage.mount);
        sick_run_await_whole_stacks(&stage.run, WHOLE_STACK);
    }
    const char *stacks = sick_run_finish(&stage.run);
    if (executing[_i].way.command == SICK_DUMP && executing[_i].is_closing)
        assert_contains(stacks, "/mnt (fuse), which does not answer");
    if (!strstr(stacks, "execve"))
        assert_contains(stage.run.said, "warning: ");
    recover(&stage);
    ck_assert_str_eq(child_read_line(&stage.run.sick), "ready");
}

static const struct scenario slow[] = {
    {LIBRARY, DROPPED, {.command = SICK_RECORD}},
    {PROGRAM, DROPPED, {.command = SICK_DUMP}},
    {PROGRAM, CACHED, {.command = SICK_DAEMON}},
};

TEST_EACH(slow_mount_is_not_called_hung, COUNT_OF(slow))
{
    struct stage stage = set_up(slow[_i], "");
    fuse_mount_slow_down(&stage.mount, 10);
    if (stage.pages == DROPPED)
        fuse_mount_drop_pages(stage.file);
    sick_run_start(&stage.run);
    const char *stacks = sick_run_finish(&stage.run);
    assert_no_blockage(stage.run.said);
    assert_contains(stacks, "library_call");
    assert_contains(stacks, "run_computer");
    sick_run_await_helpers();
}
