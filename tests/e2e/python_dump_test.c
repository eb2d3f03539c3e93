/* `stacktap dump` of real Python programs. */
#include "base/array.h"
#include "base/text.h"
#include "tests/harness/pythons.h"
#include "tests/harness/require.h"

static void assert_stacks_are_pythons_own(json_t *dump, bool was_stopped)
{
    json_t *account = dumping_parse(test_read_file("account.json")), *stack;
    const char *name;
    ck_assert_int_eq(json_object_size(account), 7);
    json_object_foreach(account, name, stack)
    {
        json_t *thread = dumped_runtime_thread(dump, name);
        const char *ours = dumped_language_frames(thread), *theirs = json_string_value(stack);
        bool is_cut = was_stopped && strcmp(name, "deep") == 0;
        ck_assert_str_eq(dumped_text(thread, "walk_end"), is_cut ? "too_deep" : "root");
        ck_assert_msg(is_cut
                          ? count_occurrences(ours, "\n") > 4000 && text_starts_with(theirs, ours)
                          : strcmp(ours, theirs) == 0,
                      "%.600s\nis not\n%.600s", ours, theirs);
    }
}

static const char *const ways[] = {"", "--stop all", "--stop never"};

TEST_EACH(stacks_equal_pythons_own_account, COUNT_OF(ways))
{
    if (_i == 2)
        require_perf();
    assert_stacks_are_pythons_own(dump_of(python_start("shapes").pid, ways[_i]), _i == 1);
}

TEST(frames_can_be_chosen)
{
    pid_t pid = python_start("held").pid;
    static const struct {
        const char *choice;
        bool has_python, has_libc, has_loop;
    } choices[] = {{"mixed", true, true, false},
                   {"native", false, true, true},
                   {"language", true, false, false},
                   {"all", true, true, true}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        json_t *dump = dump_of(pid, test_format("--frames %s", choices[i].choice));
        const char *frames =
            dumped_show(dumped_at(dumped_runtime_thread(dump, "holder"), "frames"));
        ck_assert_int_eq(!!strstr(frames, "\"hold\""), choices[i].has_python);
        ck_assert_int_eq(!!strstr(frames, "libc.so"), choices[i].has_libc);
        ck_assert_int_eq(!!strstr(frames, "_PyEval_EvalFrameDefault"), choices[i].has_loop);
    }
    assert_contains(run("stacktap dump %d --frames java", pid).err, "--frames takes mixed, native");
}

TEST(a_core_has_the_same_stacks)
{
    require_tool("gcore");
    pid_t pid = python_start("shapes").pid;
    run_ok("DEBUGINFOD_URLS= gcore -o core %d", pid);
    assert_stacks_are_pythons_own(dumping_parse(run_ok("stacktap dump --json ./core.%d", pid).out),
                                  false);
}

TEST(a_crash_shows_its_native_function_and_its_python_line)
{
    require_tool("gdb");
    run_ok(
        "DEBUGINFOD_URLS= gdb -nx -batch -ex run -ex 'gcore saved' --args %s %s crash </dev/null",
        python_program(), test_source("tests/targets/scenes.py"));
    const char *text = run_ok("stacktap dump ./saved").out;
    ck_assert(text_starts_with(text, "CRASHED with SIGSEGV at address 0x8"));
    assert_contains(text, "in crash (scenes.py:");
    assert_contains(text, "strlen");
}

TEST(python_in_a_container_is_read)
{
    if (run("unshare -rpf --mount-proc true").status != 0)
        test_skip("no PID namespace can be made here");
    struct child outer =
        target_start(test_format("unshare -rpf --mount-proc --kill-child %s %s rlocks",
                                 python_program(), test_source("tests/targets/scenes.py")));
    pid_t pid = (pid_t)strtol(
        test_read_file(test_format("/proc/%d/task/%d/children", outer.pid, outer.pid)), NULL, 10);
    json_t *dump = dump_of(pid, "");
    ck_assert_str_eq(dumped_text(dump, "verdict"), "deadlock");
    ck_assert(text_starts_with(dumped_language_frames(dumped_runtime_thread(dump, "post")),
                               "take_both "));
}

/* Debian's comes as a shared library and as an archive. */
TEST_EACH(an_embedded_python_stands_on_its_host, 2)
{
    const char *config = test_format("%s-config", python_program());
    if (getenv("STACKTAP_TEST_PYTHON"))
        test_skip("only the system's Python is embedded");
    require_tool(config);
    /* Debian 13's static library lacks the code of SHA-2, which the script does not use. */
    run_ok("gcc -O2 -no-pie -o host %s $(%s --includes) %s",
           test_source("tests/sources/embedding.c"), config,
           _i ? test_format("-rdynamic $(%s --configdir)/libpython3*[0-9].a -lm -lz -lexpat "
                            "-Wl,--unresolved-symbols=ignore-all",
                            config)
              : test_format("$(%s --embed --ldflags)", config));
    pid_t pid = target_start(test_format("env PYTHONHOME=/usr ./host %s held",
                                         test_source("tests/targets/scenes.py")))
                    .pid;
    const char *folded = recording_of(pid, "-d 0.1");
    ck_assert_int_gt(stacks_count(folded, ";main;host_scripts;<module>;"), 0);
    ck_assert_int_gt(stacks_count(folded, "run;hold;"), 0);
}

static const struct {
    const char *scene, *start, *part, *more;
} troubles[] = {
    {"rlocks", "DEADLOCK among 2 threads\n", "waits for RLock audit_lock, held by ",
     "in take_both (scenes.py:"},
    {"locks", "DEADLOCK: 2 threads wait for locks, and no thread is left to unlock",
     "waits to join a thread: ", "waits for Lock plain_lock"},
    {"abandoned", "ABANDONED lock", "held by a thread that is gone", "\"waiter\""},
    {"held", "WAITING", "Root cause of 1 thread's wait", "waits for RLock ledger_lock, held by "},
    {"blocked_loop", "BLOCKED EVENT LOOP", "\"loop\"", "in query (scenes.py:"},
    {"gil_deadlock", "DEADLOCK among 2 threads\n", "waits for the GIL, held by ",
     "waits for mutex"},
};

TEST_EACH(the_cause_leads, COUNT_OF(troubles))
{
    if (strcmp(troubles[_i].scene, "gil_deadlock") == 0)
        python_require_gil();
    pid_t pid = python_start(troubles[_i].scene).pid;
    /* Some scenes can only say that they are about to block. */
    const char *text = "";
    for (int tries = 0; tries < 50 && !text_starts_with(text, troubles[_i].start); tries++)
        text = run_ok("stacktap dump %d", pid).out;
    ck_assert_msg(text_starts_with(text, troubles[_i].start), "%s", text);
    assert_contains(text, troubles[_i].part);
    assert_contains(text, troubles[_i].more);
}

TEST(an_idle_program_is_only_waiting)
{
    pid_t pid = python_start("idle").pid;
    const char *text = run_ok("stacktap dump %d --check", pid).out;
    ck_assert_msg(text_starts_with(text, "WAITING: no deadlock found"), "%s", text);
    assert_lacks(text, "Root cause");
    assert_lacks(text, "PILE-UP");
    json_t *worker = dumped_runtime_thread(dump_of(pid, ""), "worker-2");
    ck_assert_str_eq(dumped_text(worker, "wait.kind"), "condition");
    assert_contains(dumped_text(worker, "wait.phrase"), "ueue.get");
}

TEST(a_lock_that_a_handler_may_release_is_no_deadlock)
{
    pid_t pid = python_start("handled").pid;
    json_t *dump = dump_of(pid, "--check");
    for (int tries = 0; tries < 50 && !strstr(dumped_show(dump), "\"kind\": \"join\""); tries++)
        dump = dump_of(pid, "--check");
    ck_assert_str_eq(dumped_text(dumped_runtime_thread(dump, "MainThread"), "wait.kind"), "join");
    assert_contains(dumped_text(dumped_runtime_thread(dump, "waiter"), "wait.details.0"),
                    "SIGUSR1");
}

TEST(threads_that_take_turns_at_locks_are_never_stuck)
{
    pid_t pid = python_start("turns").pid;
    for (int i = 0; i < 12; i++) {
        json_t *dump = dump_of(pid, "--check");
        ck_assert_msg(!strstr(dumped_show(dumped_at(dump, "causes")), "cycle"), "%s",
                      dumped_show(dump));
    }
}

TEST(a_corrupt_frame_costs_only_its_own_threads_frames)
{
    json_t *dump = dump_of(python_start("corrupt").pid, "");
    for (int i = 0; i < 2; i++) {
        json_t *victim = dumped_runtime_thread(dump, i ? "waiting victim" : "victim");
        ck_assert_str_eq(dumped_language_frames(victim), "[unread calls] :0\n");
        ck_assert(json_is_true(dumped_at(victim, "complete")));
    }
    assert_contains(dumped_language_frames(dumped_runtime_thread(dump, "bystander")),
                    "threading.py:");
}

TEST(an_unknown_version_gets_native_frames_and_a_warning)
{
    test_write_file(
        "future.c",
        "#include <stdio.h>\n"
        "char _PyRuntime[4096]; const unsigned long Py_Version = 0x036300f0;\n"
        "int PyEval_EvalCode(void) { return getchar(); }\n"
        "int main(void) { puts(\"ready\"); fflush(stdout); return PyEval_EvalCode() + 1; }\n");
    run_ok("gcc -rdynamic -o future future.c");
    pid_t pid = target_start("./future").pid;
    static const char *const commands[] = {"dump", "record -d 0.1 -o -"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct result result = run_ok("stacktap %s %d", commands[i], pid);
        assert_contains(result.out, "PyEval_EvalCode");
        ck_assert_int_eq(
            count_occurrences(result.err, "has only native frames: it is Python 3.99,"), 1);
    }
}
