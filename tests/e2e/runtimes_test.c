/* Go, Node and generated code. `make test-real` has the heavier programs. */
#include <stdlib.h>

#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

static void build_go(const char *flags)
{
    require_tool("go");
    if (strstr(flags, "external") && run("go env CGO_ENABLED | grep -q 1").status != 0)
        test_skip("this Go has no cgo, which external linking needs");
    run_ok("GOCACHE=%s/go-cache go build %s -o goroutines %s", test_built("tests"), flags,
           test_source("tests/targets/goroutines.go"));
}

static char *record(const char *command, const char *options)
{
    return recording_of(target_start(command).pid, options);
}

static void assert_whole(const char *folded)
{
    assert_share(folded, "^\\[truncated\\]", 0);
}

static void assert_some(const char *folded, const char *pattern)
{
    ck_assert_msg(stacks_count(folded, pattern) > 0, "no '%s' in:\n%.3000s", pattern, folded);
}

static const char *const go_builds[] = {
    "",
    "-ldflags='-s -w'",
    "-buildmode=pie -ldflags='-s -w'",
    "-buildmode=pie -ldflags='-s -w -linkmode=external'",
    "-buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld'",
};

TEST_EACH(go_stacks_are_whole_and_named_even_when_stripped, COUNT_OF(go_builds))
{
    build_go(go_builds[_i]);
    char *folded = record("./goroutines", "-d 600ms");
    assert_whole(folded);
    assert_some(folded, "^runtime.goexit;[^;]+;main.repeat;main.compute;main.middle;main.leaf$");
    assert_some(folded, "^runtime.goexit;[^;]+;main.repeat;main.block;syscall.[Rr]ead;");
    assert_some(folded, "^runtime.mstart;runtime.mstart0;runtime.mstart1;runtime.sysmon");
}

TEST(go_signal_handler_leads_back_to_the_goroutine)
{
    build_go("");
    const char *through =
        "^runtime.goexit;.*;main.signal;.*;runtime.sigreturn[^;]*;runtime.sigtramp";
    char *folded = record("./goroutines signal", "-d 2s -r 500 --budget 100");
    assert_whole(folded);
    assert_some(folded, through);
}

TEST(running_javascript_reaches_the_root)
{
    require_tool("node");
    char *folded =
        record(test_format("node %s", test_source("tests/targets/jitted.js")), "--frames native");
    assert_whole(folded);
    assert_some(folded, "node::Start;.*;\\[jit\\]");
}

TEST(blocked_javascript_reaches_the_root)
{
    require_tool("node");
    char *folded = record(test_format("node %s block", test_source("tests/targets/jitted.js")), "");
    assert_whole(folded);
    assert_some(folded, "node::Start;.*FutexEmulation::Wait");
}

TEST(prologues_and_stubs_in_generated_code_keep_their_caller)
{
    struct child target = target_start("generated_code");
    unsigned long page = strtoul(child_read_line(&target), NULL, 16);
    const char *map = test_format("/tmp/perf-%d.map", target.pid);
    test_write_file(
        map, test_format("%lx 10 outer\n%lx 8 tiny\n%lx 4 stub\n", page, page + 0x10, page + 0x18));
    char *folded = recording_of(target.pid, "");
    remove(map);
    assert_whole(folded);
    assert_some(folded, ";main;outer[^;]*;tiny");
    assert_some(folded, ";main;outer[^;]*;stub");
    ck_assert_int_eq(stacks_count(folded, ";main;(tiny|stub)"), 0);
}

TEST(an_interpreter_that_cannot_be_read_is_named_in_one_line)
{
    require_tool("perl");
    pid_t pid = target_start("perl -e '$| = 1; print \"ready\\n\"; $i++ while 1'").pid;
    const char *summary = run_ok("stacktap record -d 0.3 -o saved.pb.gz %d", pid).err;
    ck_assert_int_eq(count_occurrences(summary, "of the CPU time is in the Perl interpreter"), 1);
    assert_lacks(summary, "install its debug package");
    assert_contains(run_ok("stacktap report saved.pb.gz").out, "in the Perl interpreter");
}

TEST(a_program_whose_name_starts_like_an_interpreters_is_not_one)
{
    test_write_file("noise.c", "#include <stdio.h>\n"
                               "int main(void) { puts(\"ready\"); fflush(stdout); for (;;); }\n");
    run_ok("gcc -s -o perlin-noise noise.c");
    const char *summary =
        run_ok("stacktap record -d 0.3 -o saved.pb.gz %d", target_start("./perlin-noise").pid).err;
    assert_lacks(summary, "interpreter");
    assert_contains(summary, "install its debug package");
}

TEST(generated_code_of_an_unknown_runtime_is_not_sent_for_a_debug_package)
{
    const char *summary =
        run_ok("stacktap record -d 0.3 -o saved.pb.gz %d", target_start("generated_code").pid).err;
    assert_contains(summary, "for names: it was generated at run time");
    assert_lacks(summary, "interpreter");
}
