/* Each cause of a refusal is named, with the command that mends it. */
#include <errno.h>
#include <unistd.h>

#include "base/array.h"
#include "target/live/access.h"
#include "target/live/perf_access.h"
#include "target/live/proc.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

static void assert_refused(const char *stacktap, pid_t pid, const char *cause, const char *remedy)
{
    /* LeakSanitizer itself needs ptrace. */
    struct result result = run("ASAN_OPTIONS=detect_leaks=0 %s %d -d 0.1", stacktap, pid);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, cause);
    assert_contains(result.err, remedy);
    assert_lacks(result.err, "Sampling ");
}

TEST(another_users_process_needs_sudo)
{
    require_root();
    pid_t pid = target_start("life_events doomed").pid;
    assert_refused(life_events_program(WAY_USER, "stacktap"), pid, "another user",
                   test_format("'sudo ./stacktap %d'", pid));
}

TEST(a_process_that_is_not_dumpable_needs_sudo)
{
    assert_refused(life_events_program(WAY_USER, "stacktap"),
                   life_events_start(WAY_USER, "secretive").pid, "not dumpable",
                   "'sudo ./stacktap ");
}

TEST(root_without_the_capability_is_told_to_add_it)
{
    require_root();
    assert_refused("setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace stacktap",
                   target_start("life_events doomed").pid, "lack CAP_SYS_PTRACE",
                   "--cap-add SYS_PTRACE");
}

TEST(a_seccomp_filter_is_named)
{
    assert_refused("forbid ptrace -- stacktap", target_start("life_events doomed").pid, "seccomp",
                   "--cap-add SYS_PTRACE");
}

TEST(a_32_bit_program_is_refused)
{
    test_write_file("narrow.s", ".globl _start\n_start: mov $29, %eax\nint $0x80\njmp _start\n");
    if (run("cc -m32 -nostdlib -static -o narrow narrow.s && timeout 0.05 ./narrow").status != 124)
        test_skip("32-bit x86 programs cannot be built or run here");
    pid_t pid = child_start("./narrow").pid;
    run_ok("until grep -q narrow /proc/%d/comm; do sleep 0.01; done", pid);
    assert_refused("stacktap", pid, "not a 64-bit", "perf record");
}

static const char *const process_commands[] = {"1", "record -- touch started", "dump 1", "top 1",
                                               "daemon --dir store 1"};

static void require_pid_namespaces(void)
{
    if (run("unshare -rpf --mount-proc true").status != 0)
        test_skip("PID namespaces cannot be made here");
}

/* Both namespaces are the test's own. LeakSanitizer needs the right /proc too. */
#define IN_NAMESPACE "env ASAN_OPTIONS=detect_leaks=0 unshare -rpf --kill-child --mount-proc "

TEST_EACH(the_proc_of_an_outer_pid_namespace_is_refused, COUNT_OF(process_commands))
{
    require_pid_namespaces();
    struct result result = run(IN_NAMESPACE "unshare -pf stacktap %s", process_commands[_i]);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "outer PID namespace");
    assert_contains(result.err, "--mount-proc");
    ck_assert_str_eq(run_ok("ls -d started store *.svg 2>/dev/null; true").out, "");
}

TEST_EACH(the_proc_of_an_inner_pid_namespace_is_refused, COUNT_OF(process_commands))
{
#ifdef __SANITIZE_ADDRESS__
    test_skip("LeakSanitizer fails without /proc/self, where it would also read its options");
#endif
    require_pid_namespaces();
    struct result result =
        run(IN_NAMESPACE "sh -c 'unshare -pf mount -t proc proc /proc && exec stacktap %s'",
            process_commands[_i]);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "another PID namespace");
    assert_contains(result.err, "nsenter --pid");
}

TEST(files_are_still_read_under_the_proc_of_an_outer_pid_namespace)
{
    require_pid_namespaces();
    test_write_file("in.folded", "main;work 1\n");
    assert_contains(run_ok(IN_NAMESPACE "unshare -pf stacktap report in.folded").out, "work");
}

static const char *refusal_of_mock(unsigned flags)
{
    run_ok("mkdir -p mock/task/7");
    test_write_file("mock/task/7/stat",
                    test_format("7 (mock) S 2 0 0 0 -1 %u 0 0 0 0 0 0 0 0 20 0 1 0 9\n", flags));
    struct error error;
    ck_assert(!access_check(open("mock", O_RDONLY | O_CLOEXEC), 7, &error));
    return test_format("%s", error.message);
}

TEST(a_kernel_thread_is_pointed_to_its_kernel_stack)
{
    const char *message = refusal_of_mock(0x00200000);
    assert_contains(message, "kernel thread");
    assert_contains(message, "sudo cat /proc/7/stack");
}

static const struct {
    int level;
    bool is_root;
    const char *cause, *remedy;
} yama_levels[] = {
    {1, false, "ptrace_scope is 1", "sudo sysctl kernel.yama.ptrace_scope=0"},
    {2, false, "ptrace_scope is 2", "sudo stacktap 7"},
    {3, false, "ptrace_scope is 3", "reboot"},
    {3, true, "ptrace_scope is 3", "reboot"},
    {1, true, "security module", "dmesg"},
};

TEST_EACH(yama_is_blamed_only_at_a_level_that_applies, COUNT_OF(yama_levels))
{
    struct access_facts facts = {
        .pid = 7,
        .own_uid = yama_levels[_i].is_root ? 0 : 1000,
        .same_credentials = true,
        .is_dumpable = true,
        .has_capability = yama_levels[_i].is_root,
        .yama_level = yama_levels[_i].level,
        .own_program = "stacktap",
    };
    struct error error;
    access_explain(&facts, &error);
    assert_contains(error.message, yama_levels[_i].cause);
    assert_contains(error.message, yama_levels[_i].remedy);
}

static const struct {
    struct perf_access facts;
    int code;
    const char *said, *unsaid;
} perf_refusals[] = {
    {{.paranoia = 2}, EACCES, "is 2); run as root, or give stacktap CAP_PERFMON", "SYS_ADMIN"},
    {{.paranoia = 4, .is_root = true, .has_perfmon = true}, EACCES, "CAP_SYS_ADMIN", "as root"},
    {{.paranoia = 3, .has_seccomp_filter = true}, EPERM, "'--cap-add SYS_ADMIN'", "sysctl"},
    {{.paranoia = 2, .has_perfmon = true}, EACCES, "a security module", "CAP_"},
    {{.paranoia = 3}, ENOSYS, "do not work here (Function not implemented)", "sysctl"},
};

TEST(a_refused_perf_event_gets_only_advice_that_can_help)
{
    for (size_t i = 0; i < COUNT_OF(perf_refusals); i++) {
        struct error error;
        perf_access_explain(&perf_refusals[i].facts, perf_refusals[i].code, &error);
        assert_contains(error.message, perf_refusals[i].said);
        assert_lacks(error.message, perf_refusals[i].unsaid);
    }
}
