/* Code whose mapping does not lead to its file in the usual way, and stacks in several pieces. */
#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"

static void assert_nearly_all(const char *folded, const char *pattern, double least)
{
    long all = stacks_count(folded, "^"), matching = stacks_count(folded, pattern);
    ck_assert_msg(all >= 50 && (double)matching >= least * (double)all,
                  "%ld of %ld match %s:\n%.3000s", matching, all, pattern, folded);
}

static const struct {
    const char *linking, *rounds, *options;
    double least_named;
} turns[] = {
    {"", "6000000", "", 0.25},
    {"-Wl,--build-id=none", "6000000", "", 0.25},
    {"", "30000", "", 0},
    {"", "2000000", "--stop never", 0},
};

/* The libraries' headers and exported names are the same. */
LONELY_TEST_EACH(libraries_that_take_turns_at_one_address_never_get_each_others_names,
                 COUNT_OF(turns))
{
    if (*turns[_i].options)
        require_perf();
    test_write_file("library.c", "static void NAME(long n) { for (volatile long i = STEP; i < n; "
                                 "i++) continue; }\nvoid work(long n) { NAME(n); }\n");
    run_ok("cc -shared -fPIC %1$s -DNAME=in_a -DSTEP=1 -o a.so library.c && "
           "cc -shared -fPIC %1$s -DNAME=in_b -DSTEP=2 -o b.so library.c",
           turns[_i].linking);
    pid_t pid = target_start(test_format("turns %s", turns[_i].rounds)).pid;
    run_ok("stacktap record %d -d 1s -r 499 %s -o out.pb.gz", pid, turns[_i].options);
    /* Until a library is first seen to have gone, nothing shows that they take turns. */
    char *folded = run_ok("stacktap convert out.pb.gz --since +500ms -o -").out;
    ck_assert_int_eq(stacks_count(folded, "via_a;work;in_b|via_b;work;in_a"), 0);
    assert_nearly_all(folded, "via_a;work;in_a$|via_b;work;in_b$", turns[_i].least_named);
}

TEST(a_library_that_is_reloaded_once_keeps_its_samples_with_no_stop)
{
    require_perf();
    test_write_file("library.c",
                    "void work(long n) { for (volatile long i = STEP; i < n; i++) continue; }\n");
    test_write_file("once.c",
                    "#include <dlfcn.h>\n"
                    "void run(char *path, long n) { void *library = dlopen(path, RTLD_NOW); "
                    "((void (*)(long))dlsym(library, \"work\"))(n); dlclose(library); }\n"
                    "int main(void) { run(\"./a.so\", 50000000); run(\"./b.so\", 1L << 50); }\n");
    run_ok("cc -shared -fPIC -DSTEP=1 -o a.so library.c && cc -shared -fPIC -DSTEP=2 -o b.so "
           "library.c && cc -o once once.c");
    assert_nearly_all(recording_of(child_start("./once").pid, "-d 1500ms --stop never"),
                      ";run;work$", 0.7);
}

TEST(libraries_that_take_turns_bring_no_stop_to_threads_that_fear_one)
{
    require_perf();
    test_write_file("library.c",
                    "void work(long n) { for (volatile long i = STEP; i < n; i++) continue; }\n");
    run_ok("cc -shared -fPIC -DSTEP=1 -o a.so library.c && cc -shared -fPIC -DSTEP=2 -o b.so "
           "library.c");
    struct child target = target_start("turns reading 6000000");
    recording_of(target.pid, "-d 600ms -r 499");
    ck_assert_int_gt(recording_stat("captures.perf"), 0);
    ck_assert_int_eq(recording_stat("cut_transfers"), 0);
}

static const struct {
    const char *how, *linking;
} copies[] = {
    {"anonymous", ""},
    {"memfd", ""},
    {"whole", "-Wl,-z,noseparate-code"},
    {"anonymous", "-no-pie -fuse-ld=lld"},
};

TEST_EACH(code_that_was_copied_over_itself_keeps_its_names, COUNT_OF(copies))
{
    run_ok("cc -O2 %s -o moved %s", copies[_i].linking, test_source("tests/sources/moved_code.c"));
    pid_t pid = target_start(test_format("./moved %s", copies[_i].how)).pid;
    assert_nearly_all(recording_of(pid, "-d 200ms"), "^_start;.*;main(;middle(;leaf)?)?$", 0.99);
}

TEST(a_core_keeps_the_names_of_code_that_was_copied)
{
    require_tool("gcore");
    run_ok("cc -O2 -o moved %s", test_source("tests/sources/moved_code.c"));
    pid_t pid = target_start("./moved anonymous").pid;
    run_ok("gcore -o core %d", pid);
    char *out = run_ok("stacktap dump ./core.%d", pid).out;
    assert_contains(out, "    leaf ");
    assert_contains(out, "    _start ");
}

TEST_EACH(executable_segments_that_share_a_page_of_the_file_are_told_apart, 2)
{
    require_tool("ld.lld");
    test_write_file("far.c",
                    "#include <unistd.h>\n"
                    "#define LOOP for (volatile int i = 0; i < 100000; i++) continue\n"
                    "__attribute__((section(\".far\"))) void far(void) { LOOP; }\n"
                    "void near(void) { LOOP; }\n"
                    "int main(void) { write(1, \"ready\\n\", 6); for (;;) far(), near(); }\n");
    run_ok("cc -fuse-ld=lld %s -o far far.c",
           _i ? "-no-pie -Wl,--section-start=.far=0x250a40" : "-Wl,--section-start=.far=0x50a40");
    char *folded = recording_of(target_start("./far").pid, "-d 300ms");
    assert_nearly_all(folded, "^_start;.*;main(;far|;near)?$", 0.99);
    assert_nearly_all(folded, ";far$", 0.1);
    assert_nearly_all(folded, ";near$", 0.1);
}

/* Such a mount refuses everyone but its owner. */
TEST_EACH(root_reads_a_program_on_a_users_fuse_mount_or_says_that_it_cannot, 2)
{
    require_root();
    require_tool("squashfuse");
    require_tool("mksquashfs");
    if (run("unshare -m true && test -c /dev/fuse").status != 0)
        test_skip("nothing can be mounted by FUSE here");
    run_ok("chmod a+rx . && mkdir app mount && cp \"$(command -v busy_threads)\" app && "
           "mksquashfs app app.image -quiet");
    pid_t pid = target_start("unshare -m setpriv --reuid 65534 --regid 65534 --clear-groups "
                             "--inh-caps +sys_admin,+dac_override --ambient-caps "
                             "+sys_admin,+dac_override sh -c 'squashfuse -f app.image mount & "
                             "until test -x mount/busy_threads; do sleep 0.01; done; "
                             "exec mount/busy_threads 1'")
                    .pid;
    struct result result = run_ok("%s stacktap record %d -d 200ms -r 499 -o -",
                                  _i ? "setpriv --bounding-set -setuid" : "", pid);
    assert_lacks(result.err, "debug package");
    assert_nearly_all(
        result.out, _i ? ";busy_threads\\+0x" : "^(_start;.*;main|_*clone3?;start_thread);", 0.99);
    if (_i)
        assert_contains(result.err, "its file could not be opened");
    else
        assert_lacks(result.out, "busy_threads+0x");
}

static const struct {
    const char *how, *frames;
} switches[] = {
    {"nested", "call_marked;inner;call_marked;leaf$"},
    {"fibers", "call_plain;on_fiber;call_plain;leaf$"},
    {"blocked", "call_plain;on_fiber;call_plain;leaf;"},
};

TEST_EACH(cfi_is_followed_from_one_stack_to_another, COUNT_OF(switches))
{
    pid_t pid = target_start(test_format("other_stacks %s", switches[_i].how)).pid;
    char *folded = recording_of(pid, "-d 500ms --thread worker");
    assert_nearly_all(folded, test_format("^_*clone3?;start_thread;worker;%s", switches[_i].frames),
                      0.95);
    /* One stop for each sample, once the first few have shown the way. */
    ck_assert_double_le(recording_stat("stops"), recording_stat("ticks") + 20);
    ck_assert(
        json_is_true(dumped_at(dumped_thread(dump_of(pid, "--stop all"), "worker"), "complete")));
}

TEST(a_boost_fiber_ends_at_its_root_even_while_it_switches)
{
    if (run("c++ -O2 -o fibers %s -lboost_context", test_source("tests/real/fibers.cc")).status !=
        0)
        test_skip("libboost-context-dev is not installed");
    char *folded = recording_of(target_start("./fibers").pid, "-d 600ms");
    assert_nearly_all(folded, "^(make_fcontext|_start);", 0.97);
    assert_nearly_all(folded, "^make_fcontext;.*fiber_entry", 0.3);
}
