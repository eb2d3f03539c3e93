/* Shapes of stack by ways of building, through `stacktap record`. */
#include <signal.h>

#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

/* libc's frames vary with its version and with the debug files that are installed. */
#define LIBC "(;[^;]+){1,8}"
#define THREAD "(;[^;]+){2,3};worker;"
#define SIGNAL ";__restore_rt;"
#define HANDLERS "signals" LIBC SIGNAL "outer_handler" LIBC SIGNAL "inner_handler;leaf"

static const struct {
    const char *name, *chain;
} shapes[] = {
    {"plain", THREAD "plain;leaf"},
    {"noreturn", THREAD "no_return;never_returns;leaf"},
    {"alloca", THREAD "with_alloca;dynamic"},
    {"pointer", THREAD "pointer;dynamic"},
    {"realigned", THREAD "realigned;aligned"},
    {"cold", THREAD "cold;split"},
    {"signals", THREAD HANDLERS},
    {"altstack", THREAD "altstack;" HANDLERS},
    {"callback", THREAD "callback(;[^;]+){1,12};compare;leaf"},
    {"plt", THREAD "plt"},
    {"coroutine", ";(__start_?context|[^;]*libc\\.so[^;]*);with_alloca;dynamic"},
};

/* Each compiler, level, linker and kind of file at least once. */
static const char *const covering_builds[] = {
    "gcc -O0 -fuse-ld=bfd -pie",
    "gcc -O1 -fuse-ld=gold -no-pie",
    "gcc -O2 -fuse-ld=lld -pie -fno-omit-frame-pointer",
    "gcc -O3 -fuse-ld=mold -static",
    "gcc -O2 -flto -static",
    "gcc -O2 -g -fno-asynchronous-unwind-tables",
    "clang -O0 -fuse-ld=lld -static",
    "clang -O2 -fuse-ld=mold -pie",
    "clang -O3 -flto -fuse-ld=lld -no-pie",
    "musl-gcc -O2",
    "musl-gcc -O0 -static",
};

static const char *const compilers[] = {"gcc", "clang"};
static const char *const levels[] = {
    "-O0", "-O1", "-O2", "-O3", "-O2 -flto", "-O2 -g -fno-asynchronous-unwind-tables",
};
static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
static const char *const kinds[] = {"-pie", "-no-pie", "-static"};

enum {
    MUSL_BUILDS = COUNT_OF(levels) * COUNT_OF(kinds),
    ALL_BUILDS = MUSL_BUILDS * (1 + COUNT_OF(compilers) * COUNT_OF(linkers)),
};

static const char *build_from_product(size_t index)
{
    const char *level = levels[index % COUNT_OF(levels)];
    const char *kind = kinds[index / COUNT_OF(levels) % COUNT_OF(kinds)];
    if (index < MUSL_BUILDS)
        return test_format("musl-gcc %s %s", level, kind);
    index = index / MUSL_BUILDS - 1;
    const char *compiler = compilers[index % COUNT_OF(compilers)];
    const char *linker = linkers[index / COUNT_OF(compilers)];
    if (strstr(level, "-flto") && strcmp(compiler, "gcc") == 0 && strcmp(linker, "lld") == 0)
        test_skip("lld cannot link gcc's LTO objects");
    return test_format("%s %s -fuse-ld=%s %s", compiler, level, linker, kind);
}

static struct child start_built(const char *build, const char *shape)
{
    require_compiler(build);
    run_ok("%s -D_GNU_SOURCE -pthread -o built %s", build, test_source("tests/targets/matrix.c"));
    return target_start(test_format("./built %s", shape));
}

static void assert_nearly_all(const char *folded, const char *thread, const char *rest,
                              const char *build)
{
    long all = stacks_count(folded, test_format("^%s;", thread));
    long right = stacks_count(folded, test_format("^%s%s", thread, rest));
    if (all == 0 || right * 100 < all * 99)
        ck_abort_msg("%s: %ld of %ld samples of %s are true:\n%.3000s", build, right, all, thread,
                     run("grep '^%s;' out.folded", thread).out);
}

static void assert_shape(const char *folded, const char *shape, const char *chain,
                         const char *build)
{
    const char *below = strcmp(shape, "plt") == 0 ? "(;[^;]+){0,6}" : "(;burn)?";
    assert_nearly_all(folded, test_format("run_%s", shape),
                      test_format("%s(\\.cold)?%s$", chain, below), build);
    assert_nearly_all(folded, test_format("wait_%s", shape),
                      test_format("%s(\\.cold)?;[^;]*read(;[^;]+){0,4}$", chain), build);
}

/* A thread says that it has arrived from inside its last frame, a moment before it settles. */
static void await_settled(const struct child *target)
{
    run_ok("while grep -q '(wait_[a-z_]*) R' /proc/%d/task/*/stat; do :; done", target->pid);
}

static char *record_settled(struct child *target, const char *options)
{
    await_settled(target);
    char *folded = recording_of(target->pid, test_format("--threads %s", options));
    child_finish(target);
    return folded;
}

TEST_EACH(every_shape_has_its_true_chain, quick_or_soak(COUNT_OF(covering_builds), ALL_BUILDS))
{
    const char *build = quick_or_soak(1, 0) ? covering_builds[_i] : build_from_product((size_t)_i);
    struct child target = start_built(build, "");
    const char *folded = record_settled(&target, "-d 500ms");
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (!strstr(build, "musl") || strcmp(shapes[i].name, "coroutine") != 0)
            assert_shape(folded, shapes[i].name, shapes[i].chain, build);
    assert_nearly_all(folded, "built", ";_start" LIBC ";main;", build);
    assert_lacks(folded, "[truncated]");
    assert_lacks(folded, ";read;read");
    assert_lacks(folded, ";memset;");
}

static char *record_shape(const char *shape, const char *options)
{
    struct child target = target_start(test_format("matrix %s", shape));
    return record_settled(&target, test_format("-r 100 %s", options));
}

TEST(ten_thousand_frames_are_all_kept)
{
    const char *folded = record_shape("deep", "");
    assert_lacks(folded, "[truncated]");
    const char *counts =
        run_ok("awk '/_deep;/ { print gsub(/;descend/, \"\") }' out.folded | uniq").out;
    ck_assert_str_eq(counts, "10000\n");
    ck_assert(strstr(folded, "run_deep;") && strstr(folded, "wait_deep;"));
}

TEST(a_frame_of_megabytes_keeps_its_callers)
{
    assert_shape(record_shape("wide", ""), "wide", THREAD "wide;leaf", "6 MiB");
}

TEST(a_stack_past_the_copy_limit_is_marked_as_cut)
{
    assert_shape(record_shape("too_large", ""), "too_large", ";\\[truncated\\](;widen)+;leaf",
                 "40 MiB");
}

TEST(a_frame_past_the_copy_limit_is_stepped_over)
{
    assert_shape(record_shape("too_wide", ""), "too_wide",
                 ";_*clone3?;start_thread;worker;too_wide;leaf", "40 MiB");
}

TEST(a_stack_past_the_depth_limit_is_marked_as_cut)
{
    const char *folded = record_shape("too_deep", "");
    assert_contains(folded, "run_too_deep;[truncated];descend;");
    assert_contains(folded, "wait_too_deep;[truncated];descend;");
    assert_lacks(folded, ";worker;");
}

static long count_waiter_sleeps(const struct child *target)
{
    const char *script = "/^Name/ { name = $2 } /^voluntary/ && name ~ /^wait/ { print $2 }";
    return strtol(run_ok("awk '%s' /proc/%d/task/*/status", script, target->pid).out, NULL, 10);
}

TEST(a_blocked_frame_that_cannot_be_worked_out_costs_one_stop)
{
    struct child target = target_start("matrix pointer");
    await_settled(&target);
    long before = count_waiter_sleeps(&target);
    const char *folded = recording_of(target.pid, "--threads");
    assert_nearly_all(folded, "wait_pointer", THREAD "pointer;dynamic;", "a call by pointer");
    ck_assert_int_gt(stacks_count(folded, "^wait_pointer;"), 10);
    /* It sleeps once in the stop, and once more in the restarted call. */
    ck_assert_int_le(count_waiter_sleeps(&target) - before, 2);
}

TEST_EACH(openssl_assembly_unwinds_to_the_root, 6)
{
    const char *work[] = {"-evp sha256",   "-evp sha512", "-evp aes-128-gcm",
                          "-evp chacha20", "rsa2048",     "ecdsap256"};
    struct child target =
        child_start("openssl speed -mr -seconds 60 -bytes 1024 %s 2>&1", work[_i]);
    child_read_line(&target);
    const char *folded = recording_of(target.pid, "-d 600ms -r 1000 --budget 100 --threads");
    kill(target.pid, SIGKILL);
    long all = stacks_count(folded, "^");
    /* RSA's bn_gather5 moves sp and its CFI does not say so. Few samples land there, but on a busy
     * machine one may stand for many periods. */
    long least = strstr(work[_i], "rsa") ? 90 : 99;
    ck_assert_msg(all > 30 && stacks_count(folded, ";__libc_start_main") * 100 >= all * least,
                  "%s, of %ld:\n%.3000s", work[_i], all, run("grep truncated out.folded").out);
}
