/* Where packages of split DWARF, and unwind tables that are only in a debug file, are found. */
#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/fuse_mount.h"
#include "tests/harness/require.h"

#define SPLIT "objcopy --only-keep-debug p p.debug && strip p"
#define BY_ID(ending)                                                   \
    "id=$(readelf -n p | sed -n 's/.*Build ID: \\(..\\)/\\1\\//p') && " \
    "mkdir -p d/.build-id/${id%/*} && mv p" ending " d/.build-id/$id" ending

struct layout {
    const char *command, *options;
};

static const char *source(void)
{
    return test_source("tests/sources/split_away.c");
}

/* The folder of the build is relative, so that no .dwo file could be opened. */
static void build_packed(const char *flags)
{
    require_tool("llvm-dwp");
    run_ok("clang -O2 -g -gsplit-dwarf -fdebug-compilation-dir=. %s -c %s -o p.o && "
           "clang -Wl,--build-id p.o -o p && llvm-dwp p.dwo -o p.dwp && rm p.dwo",
           flags, source());
}

static struct result record(const char *command, const char *options)
{
    return run_ok("stacktap record %d -d 0.1 -r 200 -o - %s", target_start(command).pid, options);
}

static const struct layout package_layouts[] = {
    {"true", ""},
    {"mkdir d && mv p.dwp d/any-name", "--debug-dir d"},
    {"mkdir -p d/$PWD && mv p.dwp d/$PWD", "--debug-dir d"},
    {BY_ID(".dwp"), "--debug-dir d"},
    {SPLIT " && objcopy --add-gnu-debuglink=p.debug p && mkdir .debug && mv p.debug p.dwp .debug",
     ""},
    {SPLIT " && mkdir far && mv p.debug p.dwp far && ln -s $PWD/far/p.debug . && " BY_ID(".debug"),
     "--debug-dir d"},
};

TEST_EACH(a_package_is_found, COUNT_OF(package_layouts))
{
    build_packed("");
    run_ok("%s", package_layouts[_i].command);
    struct result result = record("./p", package_layouts[_i].options);
    assert_contains(result.out, ";main;outer;inner;inlined ");
    assert_lacks(result.err, "is not used");
}

/* The first changes the unit's id, and the second only the length of its code. */
static const char *const changes[] = {"-Dinlined=former", "-DSTEP=0x123456789"};

TEST_EACH(a_stale_package_gives_no_names_and_hides_no_other, COUNT_OF(changes))
{
    build_packed(changes[_i]);
    run_ok("mv p.dwp stale");
    build_packed("");
    run_ok("mkdir d && mv p.dwp d/fresh && mv stale p.dwp");
    struct result result = record("./p wait", "");
    assert_contains(result.out, ";main;outer;inner;pause");
    ck_assert_int_eq(count_occurrences(result.err, "p.dwp is not used"), 1);
    assert_contains(record("./p wait", "--debug-dir d").out, ";inner;inlined;pause");
}

TEST_EACH(arguments_are_read_from_a_package, 2)
{
    build_packed(_i ? "-gdwarf-4" : "-gdwarf-5");
    const char *dump = run_ok("stacktap dump --args %d", target_start("./p wait").pid).out;
    assert_contains(dump, "main(argc=2, ");
    assert_contains(dump, "depth=77");
}

static void build_without_eh_frame(const char *flags)
{
    run_ok("gcc -O2 -g -fno-asynchronous-unwind-tables %s %s -o p && " SPLIT, flags, source());
}

static const struct layout frame_layouts[] = {
    {"objcopy --compress-debug-sections p.debug && " BY_ID(".debug"), "--debug-dir d"},
    {"mkdir d && mv p.debug d/any-name", "--debug-dir d"},
    {"mv p.debug linked && objcopy -R .note.gnu.build-id --add-gnu-debuglink=linked p", ""},
};

TEST_EACH(unwind_tables_are_found_in_a_debug_file, COUNT_OF(frame_layouts))
{
    build_without_eh_frame("");
    run_ok("mv p.debug aside && cp p bare");
    assert_contains(record("./bare", "").out, "[truncated]");
    run_ok("mv aside p.debug && %s", frame_layouts[_i].command);
    const char *folded = record("./p", frame_layouts[_i].options).out;
    assert_contains(folded, ";main;outer;inner;inlined ");
    assert_lacks(folded, "[truncated]");
    const char *dump = run_ok("stacktap dump --args %s %d", frame_layouts[_i].options,
                              target_start("./p wait").pid)
                           .out;
    assert_contains(dump, "argc=2");
}

TEST(another_builds_unwind_tables_are_not_used)
{
    build_without_eh_frame("-DSTEP=2");
    run_ok("mv p.debug other");
    build_without_eh_frame("");
    run_ok("mv other p.debug");
    assert_contains(record("./p", "").out, "[truncated]");
}

TEST(both_are_found_in_the_targets_root)
{
    require_root();
    require_tool("llvm-dwp");
    run_ok("clang -O2 -g -gsplit-dwarf -fno-asynchronous-unwind-tables -c %s -o p.o && "
           "clang -Wl,--build-id p.o -o p && llvm-dwp p.dwo -o p.dwp && rm p.dwo && " SPLIT
           " && mkdir inside",
           source());
    if (run("unshare -m true").status != 0)
        test_skip("mount namespaces cannot be made here");
    const char *command = "unshare -m sh -c 'mount -t tmpfs none inside && "
                          "cp p p.debug p.dwp inside && exec inside/p'";
    const char *folded = record(command, "").out;
    assert_contains(folded, ";main;outer;inner;inlined ");
    assert_lacks(folded, "[truncated]");
}

TEST(a_debug_folder_that_hangs_hides_no_unwind_tables_elsewhere)
{
    struct child mount = fuse_mount_start();
    build_without_eh_frame("");
    pid_t pid = target_start("./p").pid;
    fuse_mount_hang(&mount);
    struct result result = run_ok("stacktap record %d -d 0.5 -o - --debug-dir mnt/debug", pid);
    assert_contains(result.out, ";main;outer;inner;inlined ");
    assert_lacks(result.out, "[truncated]");
    assert_contains(result.err, "mnt/debug does not answer");
}
