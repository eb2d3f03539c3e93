#include "tests/harness/dumping.h"
#include "tests/harness/emulation.h"

#ifdef __x86_64__
#define DECREMENT "dec    %rdi"
#define CALL "call"
#else
#define DECREMENT "x0, x0, #0x1"
#define CALL "bl"
#endif

/* Leaves `app`, its source `src/app.c`, and `app.pb.gz`. */
static void record_app(const char *flags)
{
    run_ok("mkdir src && cp %s src/app.c && cc -O2 -D_GNU_SOURCE -Wl,--build-id -I%s %s -o app "
           "src/app.c",
           test_source("tests/sources/annotated.c"), test_source("."), flags);
    struct child app = target_start("./app");
    run_ok("timeout 20 stacktap record %d -d %ldms -r 1000 -o app.pb.gz -o app.folded", app.pid,
           real_or_emulated(500, 4000));
    run_ok("kill %d", app.pid);
    child_finish(&app);
}

static struct result report(const char *options)
{
    return run_ok("timeout 20 stacktap report app.pb.gz %s", options);
}

static void assert_fails(const char *arguments, const char *message)
{
    struct result result = run("timeout 20 stacktap report %s", arguments);
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(result.out, "");
    assert_contains(result.err, message);
}

/* The first function of a JSON report whose name starts with `prefix`. Lasts until the test ends.
 */
static json_t *reported(const char *options, const char *prefix)
{
    static json_t *kept;
    kept = kept ? kept : json_array();
    json_t *all = json_loads(report(test_format("--json %s", options)).out, 0, NULL), *function;
    json_array_append_new(kept, all);
    size_t i;
    json_array_foreach(json_object_get(all, "functions"), i,
                       function) if (strncmp(dumped_text(function, "name"), prefix,
                                             strlen(prefix)) == 0) return function;
    ck_abort_msg("%s is not reported with %s", prefix, options);
    return NULL;
}

static double sum_of(json_t *function, const char *rows, const char *key)
{
    double sum = 0;
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(function, rows), i, row) sum += dumped_real(row, key);
    return sum;
}

static json_t *row_with(json_t *function, const char *rows, const char *key, const char *part)
{
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(function, rows), i, row)
    {
        const char *text = json_string_value(json_object_get(row, key));
        if (part ? text && strstr(text, part) : !text)
            return row;
    }
    ck_abort_msg("no row has %s in %.2000s", part, dumped_show(function));
    return NULL;
}

#define assert_same_samples(left, right) ck_assert_double_eq_tol(left, right, 0.01)

TEST(rows_add_up_to_self_though_most_cost_is_inlined_or_has_no_line)
{
    record_app("-g");
    double self = dumped_real(reported("", "checksum"), "self");
    double whole = dumped_real(reported("--no-inline", "checksum"), "self");

    json_t *function = reported("--annotate checksum", "checksum");
    assert_same_samples(sum_of(function, "lines", "self"), self);
    assert_same_samples(sum_of(function, "lines", "self") + sum_of(function, "lines", "inlined"),
                        whole);
    json_t *call = row_with(function, "lines", "source", "sum = mix(sum);");
    ck_assert_str_eq(dumped_text(call, "inlined_calls.0.name"), "mix");
    assert_same_samples(dumped_real(call, "inlined"), dumped_real(reported("", "mix"), "self"));
    double lineless = dumped_real(row_with(function, "lines", "file", NULL), "self");
    ck_assert_double_gt(lineless, whole / 20);
    ck_assert_double_gt(dumped_real(call, "inlined") + lineless, whole / 2);
    json_t *cold_call = row_with(function, "lines", "source", "rare_path(30000);");
    ck_assert_double_ge(dumped_real(cold_call, "total") + 0.01, lineless);

    assert_same_samples(
        sum_of(reported("--annotate checksum --no-inline", "checksum"), "lines", "self"), whole);
    function = reported("--annotate checksum --asm", "checksum");
    assert_same_samples(sum_of(function, "instructions", "self"), self);
    row_with(function, "instructions", "text", DECREMENT);
    row_with(function, "instructions", "inlined_function", "mix");

    char *text = report("--annotate checksum").out;
    assert_contains(text, "% in inlined mix\n");
    assert_contains(text, "%  (code with no line");
    assert_contains(report("--annotate checksum --asm").out, "(inlined mix)  sum = (sum ^");
    assert_contains(report("--annotate '^main$' --asm").out, " <watch_clock>\n");
    assert_contains(report("--annotate '^mix$'").out, "sum = (sum ^");

    assert_fails("app.pb.gz --annotate '^mix$' --no-inline", "leave out --no-inline");
    assert_fails("app.pb.gz --annotate checksun", "checksum");
    assert_fails("app.folded --annotate checksum", "folded text");
    assert_fails("app.folded --annotate checksum --asm", "folded text");
    ck_assert_int_eq(run("stacktap report app.pb.gz --asm").status, 2);
    ck_assert_int_eq(run("stacktap report app.pb.gz --annotate mix --tree").status, 2);
}

TEST(source_that_is_moved_changed_or_strange_still_gives_lines)
{
    record_app("-g");
    struct result clean = report("--annotate checksum");
    ck_assert_str_eq(clean.err, "");

    run_ok("mv src moved");
    struct result lost = report("--annotate checksum");
    assert_contains(lost.err, "--source-dir DIR");
    assert_contains(lost.out, "%     32\n");
    ck_assert_str_eq(report("--annotate checksum --source-dir moved").out, clean.out);

    run_ok("mkdir src && mkfifo src/app.c");
    ck_assert_str_eq(report("--annotate checksum").out, lost.out);
    run_ok("rm src/app.c && truncate -s 1G src/app.c");
    assert_contains(report("--annotate checksum").err, "larger than 32 MiB");

    run_ok(
        "{ printf '\\357\\273\\277'; sed 's/^        /\\t/; s/$/\\r/' moved/app.c; } >src/app.c");
    struct result saved_again = report("--annotate checksum");
    ck_assert_str_eq(saved_again.out, clean.out);
    assert_contains(saved_again.err, "newer than the profile");

    run_ok("sed 's/= mix/\\x1b[2J\\xff/' moved/app.c >src/app.c");
    assert_contains(report("--annotate checksum").out, "sum \uFFFD[2J\uFFFD(sum);");
    assert_contains(report("--annotate checksum --json").out, "sum \uFFFD[2J\uFFFD(sum);");
}

TEST(stripped_code_has_the_instructions_that_objdump_finds)
{
    record_app("-s");
    const char *hottest = dumped_text(reported("", "app+0x"), "name");
    const char *options = test_format("--asm --annotate '^app.%s$'", hottest + strlen("app+"));
    json_t *function = reported(options, hottest), *row;
    assert_same_samples(sum_of(function, "instructions", "self"),
                        dumped_real(reported("", hottest), "self"));

    const char *ours = "", *address = NULL;
    size_t i;
    json_array_foreach(json_object_get(function, "instructions"), i, row)
    {
        address = dumped_text(row, "address");
        ours = test_format("%s%s:\t%s\n", ours, address + strlen("0x"), dumped_text(row, "text"));
    }
    ck_assert_uint_ge(i, 3);
    assert_contains(ours, "ret");
    const char *boundaries = "sed -n 's/^ *\\([0-9a-f]*:\t[a-z]*\\).*/\\1/p'";
    test_write_file("ours", ours);
    assert_contains(run_ok("objdump -d --no-show-raw-insn app | %s", boundaries).out,
                    run_ok("%s ours", boundaries).out);
    ck_assert_str_eq(dumped_text(function, "instructions.0.address"), hottest + strlen("app+"));

    /* A caller is sampled inside its call. */
    assert_contains(report("--asm --annotate '^app.0x' | grep '%  .* " CALL " '").out,
                    test_format("<%s>", hottest));
    if (strstr(test_read_file("app.folded"), "vdso"))
        assert_contains(report("--asm --annotate vdso").out, " in [vdso]\n");
    assert_contains(report("--asm --annotate __libc_start_main").out, "with no samples\n");
}

TEST(instructions_come_only_from_the_build_that_was_sampled)
{
    record_app("-g");
    const char *expected = report("--annotate checksum --asm").out;
    run_ok(
        "mkdir kept debug && objcopy --only-keep-debug app debug/app.debug && mv app kept/other");
    assert_fails("app.pb.gz --annotate checksum --asm", "app cannot be read; give --debug-dir");
    run_ok("cp %s app", test_built("targets/bakery"));
    assert_fails("app.pb.gz --annotate checksum --asm", "is not the build that was sampled");
    assert_fails("app.pb.gz --annotate checksum --asm --debug-dir debug", "holds no code");
    ck_assert_str_eq(report("--annotate checksum --asm --debug-dir kept").out, expected);

    struct result partly = report("--annotate 'checksum|__libc_start_main' --asm");
    assert_contains(partly.err, "is not the build that was sampled");
    assert_contains(partly.out, "(instruction not found)");

    run_ok("strip -o debug/app kept/other");
    ck_assert_str_eq(report("--annotate checksum --asm --debug-dir debug").out, expected);
}

TEST(code_with_no_build_id_gives_lines_but_no_instructions)
{
    record_app("-g -Wl,--build-id=none");
    assert_contains(report("--annotate checksum").out, "sum = mix(sum);");
    assert_fails("app.pb.gz --annotate checksum --asm", "link it with -Wl,--build-id");
}
