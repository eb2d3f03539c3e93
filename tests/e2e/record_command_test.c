/* How `record` finds its target, where it writes, and what it says. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

/* A name that no process outside this test has. */
static const char *unique_program(void)
{
    const char *name = test_format("tap%d", getpid());
    run_ok("cp '%s' %s", test_built("targets/chains"), name);
    return name;
}

TEST_EACH(a_pid_is_taken_in_each_form, 3)
{
    const char *form = (const char *[]){"record", "record -p", ""}[_i];
    pid_t pid = target_start("chains spin").pid;
    assert_contains(run_ok("stacktap %s %d -d 0.2 -o -", form, pid).out, "middle;spin ");
}

TEST(a_shared_name_lists_its_processes_unless_all_are_asked_for)
{
    const char *name = unique_program();
    pid_t first = target_start(test_format("./%s spin", name)).pid;
    assert_contains(run_ok("stacktap record %s -d 0.2 -o -", name).out, ";spin ");
    pid_t second = target_start(test_format("./%s doze", name)).pid;
    struct result refusal = run("stacktap record %s -d 0.2 -o -", name);
    ck_assert_int_eq(refusal.status, 1);
    assert_contains(refusal.err, test_format("%d", first));
    assert_contains(refusal.err, test_format("%d", second));
    assert_contains(refusal.err, "--all");
    const char *folded = run_ok("stacktap record %s --all -d 0.2 -o -", name).out;
    assert_contains(folded, ";spin ");
    assert_contains(folded, ";doze;");
}

TEST(a_command_is_sampled_with_its_children_and_gives_its_status)
{
    ck_assert_int_eq(run("stacktap record -o out.folded -- sh -c 'bakery 1; exit 7'").status, 7);
    assert_contains(test_read_file("out.folded"), "baker;make_dough;knead");
}

TEST(a_command_that_outlasts_the_duration_is_waited_for_after_the_files_are_written)
{
    const char *command = "until [ -s out.folded ]; do sleep 0.05; done; exit 5";
    ck_assert_int_eq(run("stacktap record -d 0.3 -o out.folded -- sh -c '%s'", command).status, 5);
}

TEST(default_files_are_named_after_the_target)
{
    pid_t pid = target_start("chains spin").pid;
    struct result result = run_ok("stacktap %d -d 0.2", pid);
    ck_assert_str_eq(result.out, "");
    assert_contains(result.err, test_format("chains-%d-", pid));
    run_ok(
        "xmllint --noout chains-%d-*.svg && stacktap convert chains-%d-*.pb.gz -o - | grep -q spin",
        pid, pid);
}

TEST(progress_appears_only_on_a_terminal)
{
    const char *command = test_format("stacktap %d -d 1.2", target_start("chains doze").pid);
    ck_assert_ptr_null(strpbrk(run_ok("%s", command).err, "\r\033"));
    /* The terminal itself puts a carriage return before each newline. */
    struct child shown = child_start("env TERM=xterm script -qec '%s' /dev/null", command);
    const char *screen = child_finish(&shown).out;
    int redraws = 0;
    for (const char *at = screen; (at = strchr(at, '\r')); at++)
        redraws += at[1] != '\n';
    ck_assert_msg(redraws > 0, "no progress in:\n%.3000s", screen);
}

static const struct {
    const char *arguments;
    int status;
    const char *message;
} mistakes[] = {
    {"", 2, "--help"},
    {"$TARGET --bogus", 2, "--bogus"},
    {"$TARGET -d soon", 2, "soon"},
    {"$TARGET -r 0", 2, "'0'"},
    {"$TARGET --mode idle", 2, "idle"},
    {"$TARGET --focus '('", 2, "("},
    {"$TARGET -o out.xyz", 2, "out.xyz"},
    {"$TARGET -d 1h -o missing/out.svg", 1, "missing"},
    {"$TARGET -d 1h --stats missing/stats.json", 1, "missing"},
    {"4194305", 1, "4194305"}, /* above the kernel's highest PID */
    {"no-such-tap-name", 1, "no-such-tap-name"},
};

TEST_EACH(a_mistake_is_named_before_sampling_starts, COUNT_OF(mistakes))
{
    struct result result = run("TARGET=%d; stacktap record %s", target_start("chains doze").pid,
                               mistakes[_i].arguments);
    ck_assert_int_eq(result.status, mistakes[_i].status);
    assert_contains(result.err, mistakes[_i].message);
    assert_lacks(result.err, "Sampling ");
    ck_assert_str_eq(run_ok("ls -A").out, "");
}

TEST(a_command_that_cannot_start_is_named)
{
    struct result result = run("stacktap record -- ./absent");
    ck_assert_int_ne(result.status, 0);
    assert_contains(result.err, "./absent");
}

TEST(a_zombie_is_said_to_have_exited)
{
    pid_t pid = child_start("true").pid;
    ck_assert_int_eq(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    struct result result = run("stacktap record %d", pid);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "exited");
}

TEST(another_users_process_is_refused_with_the_remedy)
{
    require_root();
    run_ok("install -m 755 '%s' .", test_built("stacktap"));
    struct result result = run("setpriv --reuid 65534 --regid 65534 --clear-groups ./stacktap %d",
                               target_start("chains doze").pid);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "sudo");
}

TEST(a_word_that_is_neither_command_nor_process_is_told_both)
{
    struct result result = run("stacktap reprot-%d", getpid());
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "is not a command");
    assert_contains(result.err, "no such process");
}
