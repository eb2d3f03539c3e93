/* Which descendants are sampled, what is said of the others, and how a command's run ends. */
#include <signal.h>

#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"

/* In a session of its own, where other tests' processes cast no doubt. */
#define RECORD "setsid -w stacktap record -o out.folded "

/* It ends with its input, which a shell would replace for a job in the background. */
#define SPIN "chains spin <input >>started"
#define AWAIT_SPIN "until [ -s started ]; do sleep 0.02; done; sleep 0.3"

/* A pipe that stays open for as long as the test runs. */
static void make_input(void)
{
    run_ok("mkfifo input");
    ck_assert(fopen("input", "r+e"));
}

static const char *const orphanings[] = {
    "(" SPIN " &)",
    "(timeout 60 " SPIN " &)", /* in a group of its own */
    "setsid -f " SPIN,
    "(" SPIN " 2>/dev/null &)",
};

TEST_EACH(an_orphan_is_sampled, COUNT_OF(orphanings))
{
    make_input();
    struct result result = run_ok(RECORD "-r 20 -- sh -c '%s; " AWAIT_SPIN "'", orphanings[_i]);
    ck_assert_msg(stacks_count(test_read_file("out.folded"), ";spin$") > 0, "%s", result.err);
    assert_lacks(result.err, "no stacks");
}

TEST(an_orphan_of_a_process_that_was_attached_to_is_sampled_and_keeps_its_adopter)
{
    make_input();
    struct child target = target_start("setsid sh -c 'echo ready; read go; (" SPIN
                                       " & echo $! >pid); " AWAIT_SPIN "'");
    struct child recorder = recording_start(target.pid, "--children -r 20 -d 60");
    target_nudge(&target);
    child_finish(&target);
    run_ok("test $(ps -o ppid= $(cat pid)) != %d", recorder.pid);
    kill(recorder.pid, SIGINT);
    assert_contains(recording_finish(&recorder), ";spin ");
}

/* Both have the command's session, group and streams. */
static const char *const neighbours[] = {"(" SPIN " &)", SPIN " & true"};

TEST_EACH(what_the_commands_neighbour_starts_is_not_sampled, COUNT_OF(neighbours))
{
    make_input();
    test_write_file(
        "script",
        test_format("stacktap record -o out.folded -r 20 -- sh -c 'touch begun; " AWAIT_SPIN "' &\n"
                    "recorder=$!\n"
                    "until [ -e begun ]; do sleep 0.02; done\n%s\nwait $recorder\n",
                    neighbours[_i]));
    struct result result = run_ok("setsid -w sh script");
    assert_lacks(test_read_file("out.folded"), "spin");
    if (_i == 1)
        assert_lacks(result.err, "no stacks");
}

TEST(an_orphan_with_nothing_left_in_common_is_warned_of)
{
    make_input();
    test_write_file("detach.c", "#include <unistd.h>\n"
                                "int main(int count, char **words) { daemon(1, 1); return "
                                "execvp(words[1], words + 1); }\n");
    struct result result =
        run_ok("cc -w detach.c -o detach && " RECORD "-r 5 -- sh -c 'sleep 0.2; ./detach " SPIN
               " 2>&1; " AWAIT_SPIN "; sleep 0.2'");
    /* A tick may yet fall within the double fork. */
    ck_assert_msg(strstr(result.err, "(chains): it was orphaned before it was seen") ||
                      strstr(test_read_file("out.folded"), ";spin "),
                  "%s", result.err);
}

static const char *const narrow_commands[] = {
    "timeout 0.3 ./narrow",
    "timeout 0.4 sh -c 'sleep 0.1; exec ./narrow'",
};

TEST_EACH(a_32_bit_descendant_gets_one_warning, COUNT_OF(narrow_commands))
{
    test_write_file("narrow.s", ".globl _start\n_start: jmp _start\n");
    if (run("cc -m32 -nostdlib -static -o narrow narrow.s && timeout 0.05 ./narrow").status != 124)
        test_skip("32-bit x86 programs cannot be built or run here");
    const char *said = run(RECORD "-- %s", narrow_commands[_i]).err;
    assert_contains(said, "(narrow): stacktap cannot read a 32-bit program");
    ck_assert_msg(count_occurrences(said, "warning") == 1, "%s", said);
}

TEST_EACH(a_set_user_id_descendant_gets_one_warning, 2)
{
    require_root();
    run_ok("chmod 777 . && install -m 755 '%s' . && install -m 4755 -o 65533 /bin/sleep other",
           test_built("stacktap"));
    const char *as_user = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    if (run("install -m 4755 -o 65533 /usr/bin/id . && %s ./id -u | grep 65533", as_user).status !=
        0)
        test_skip("set-user-ID programs have no effect here");
    const char *said =
        run_ok("%s setsid -w ./stacktap record -o out.folded -- sh -c '%s ./other 0.3; true'",
               as_user, _i ? "sleep 0.1; exec" : "")
            .err;
    ck_assert_msg(strstr(said, "(other): no permission") || strstr(said, "it changed user"), "%s",
                  said);
    ck_assert_msg(count_occurrences(said, "warning") == 1, "%s", said);
}

/* Gives what to put before a command. */
static const char *build_shim(const char *flags)
{
    run_ok("cc -shared -fPIC %s %s -o shim.so", flags,
           test_source("tests/sources/no_children_shim.c"));
    return "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=./shim.so";
}

TEST(work_that_only_the_counters_show_is_warned_of)
{
    /* Field 14 is the user time. */
    test_write_file("work", "while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ used _ </proc/self/stat; [ "
                            "$used -lt 20 ]; do :; done\n");
    const char *said =
        run_ok("%s " RECORD "-- sh -c 'sh work; sleep 0.3'", build_shim("-DHIDE_NEWEST_ID")).err;
    assert_contains(said, "CPU time that was used is in no sample");
    assert_lacks(run_ok(RECORD "-- sh -c 'sh work; sleep 0.3'").err, "warning");
}

TEST(children_are_followed_where_the_kernel_does_not_list_them)
{
    make_input();
    const char *shimmed = build_shim("");
    ck_assert_int_ne(run("%s cat /proc/thread-self/children", shimmed).status, 0);
    run_ok("%s " RECORD "-- sh -c 'sh -c \"" SPIN "; true\" >/dev/null & " AWAIT_SPIN "'", shimmed);
    assert_contains(test_read_file("out.folded"), ";spin ");

    pid_t pid = target_start("sh -c 'sh -c \"chains spin; true\"; true'").pid;
    assert_contains(run_ok("%s stacktap record --children -d 0.2 -o - %d", shimmed, pid).out,
                    ";spin ");
    json_t *dump = dumping_parse(run_ok("%s stacktap dump --json --children %d", shimmed, pid).out);
    ck_assert_str_eq(dumped_text(dump, "processes.2.command"), "chains spin");
    ck_assert(json_is_true(dumped_at(dump, "processes.2.target")));
    ck_assert_uint_eq(dumped_count(dump, "processes.0.threads.0.wait.holders"), 1);
}

/* The second command handles the signal, and so would not end the loop by itself either. */
TEST_EACH(ctrl_c_ends_a_shells_loop_if_it_ends_the_command, 2)
{
    require_tool("bash");
    test_write_file("command",
                    test_format("%s\n[ -e 1.folded ] && exit\nsleep 0.1; echo ready; sleep 60\n",
                                _i ? "trap exit INT" : ""));
    struct child shell = target_start(
        "setsid bash -c 'for i in 1 2; do stacktap record -o $i.folded -- sh command; done'");
    run_ok("until pgrep -s %d -x sleep; do sleep 0.01; done", shell.pid);
    kill(-shell.pid, SIGINT);
    child_finish(&shell);
    assert_contains(test_read_file("1.folded"), "sleep");
    ck_assert_int_eq(run("test -e 2.folded").status, !_i);
}
