/* The questions of docs/slow.md that `stacktap report` answers. */
#include "tests/harness/dumping.h"

static void record(const char *command, const char *length)
{
    struct child target = target_start(command);
    run_ok("timeout 60 stacktap record %d -d %s -r 997 -o out.pb.gz", target.pid, length);
    ck_assert_int_eq(child_finish(&target).status, 0);
}

static json_t *report(const char *options)
{
    json_t *json = json_loads(run_ok("stacktap report out.pb.gz --json %s", options).out, 0, NULL);
    ck_assert_ptr_nonnull(json);
    return json;
}

static json_t *row_named(json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(dumped_text(json_array_get(rows, i), "name"), name) == 0)
            return json_array_get(rows, i);
    ck_abort_msg("no %s in %.2000s", name, dumped_show(rows));
    return NULL;
}

/* The row names the line of `source` that has `text`. */
static void assert_site(json_t *row, const char *source, const char *text)
{
    const char *found = run_ok("grep -nF '%s' '%s'", text, test_source(source)).out;
    assert_contains(dumped_text(row, "file"), strrchr(source, '/') + 1);
    ck_assert_int_eq(dumped_number(row, "line"), strtol(found, NULL, 10));
}

TEST(callers_names_the_line_that_calls_the_hot_function)
{
    record("word_list", "500ms");
    json_auto_t *flat = report("");
    ck_assert_str_eq(dumped_text(flat, "functions.0.name"), "list_length");
    ck_assert_double_gt(dumped_real(flat, "functions.0.self"), 0.7 * dumped_real(flat, "samples"));
    json_auto_t *tree = report("--callers list_length");
    ck_assert_str_eq(dumped_text(tree, "nodes.1.name"), "count_letters");
    assert_site(dumped_at(tree, "nodes.1"), "tests/targets/word_list.c", "i < (fixed");
    ck_assert_double_gt(dumped_real(tree, "nodes.1.total"), 0.7 * dumped_real(tree, "samples"));
    assert_lacks(run_ok("stacktap report out.pb.gz --tree").out, "\033");
}

TEST_EACH(callers_finds_the_guilty_printf_also_when_it_is_fortified, 2)
{
    run_ok("cc -O2 -g -D_GNU_SOURCE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=%d -o logger '%s'", 2 * _i,
           test_source("tests/targets/logger.c"));
    record("./logger", "500ms");
    json_auto_t *tree = report("--callers printf --depth 1");
    assert_site(dumped_at(tree, "nodes.1"), "tests/targets/logger.c", "guilty");
    ck_assert_double_gt(dumped_real(tree, "nodes.1.total"),
                        0.7 * dumped_real(tree, "nodes.0.total"));
    if (_i) {
        struct result miss = run("stacktap report out.pb.gz --no-inline --callers '^printf$'");
        ck_assert_int_eq(miss.status, 1);
        assert_contains(miss.err, "try '^__printf_chk$'");
    }
}

TEST(time_blocked_in_output_is_seen_and_traced_to_its_line)
{
    record("logger slow", "700ms");
    json_auto_t *flat = report("");
    assert_contains(dumped_text(flat, "functions.0.name"), "write");
    ck_assert_double_gt(dumped_real(flat, "functions.0.self_waiting"),
                        0.3 * dumped_real(flat, "samples"));
    assert_contains(run_ok("stacktap report out.pb.gz").out, "waiting (pipe)");
    json_auto_t *tree = report("--mode wait --callers printf");
    assert_site(dumped_at(tree, "nodes.1"), "tests/targets/logger.c", "guilty");
}

TEST(a_small_functions_cost_stands_clear_of_its_error)
{
    record("logger", "2s");
    json_auto_t *flat = report("--focus score_request");
    json_t *row = row_named(dumped_at(flat, "functions"), "is_urgent");
    double total = dumped_real(row, "total"), error = dumped_real(row, "total_error");
    ck_assert_double_gt(error, 0);
    ck_assert_double_gt(total, error);
    /* Three times a 95% error is practically never exceeded. */
    ck_assert_double_eq_tol(total, 0.25 * dumped_real(flat, "samples"), 3 * error);

    run_ok("stacktap convert out.pb.gz -o out.folded");
    assert_contains(run_ok("stacktap report out.folded").out, "No errors are given");
}

TEST_EACH(libms_inner_function_leads_to_std_exp_with_or_without_debug_files, 2)
{
    if (_i)
        setenv("STACKTAP_SYSTEM_DEBUG_DIR", "", 1);
    run_ok("c++ -O2 -g -o decay '%s'", test_source("tests/sources/decay.cc"));
    record("./decay", "700ms");
    json_auto_t *flat = report("");
    json_t *row = dumped_at(flat, "functions.0");
    if (strcmp(dumped_text(row, "name"), "exp") == 0)
        row = dumped_at(flat, "functions.1"); /* past the public wrapper */
    ck_assert_str_eq(dumped_text(row, "module"), "libm.so.6");
    const char *hot = dumped_text(row, "name");
    bool unnamed = strstr(hot, "+0x");
    if (!_i && unnamed)
        test_skip("libc's debug files are not installed");
    if (_i && unnamed)
        assert_contains(run_ok("stacktap report out.pb.gz").out, "has code with no name");
    json_auto_t *tree = report(test_format("--callers '%s'", hot));
    json_t *caller = row_named(dumped_at(tree, "nodes"), "decay");
    assert_site(caller, "tests/sources/decay.cc", "// the call");
    ck_assert_double_gt(dumped_real(caller, "total"), 0.9 * dumped_real(tree, "nodes.0.total"));
}

TEST(wrong_usage_of_report_names_the_option)
{
    static const char *const cases[][2] = {
        {"--depth 2", "--depth needs"},        {"--tree --depth 1.5", "whole number"},
        {"--tree --callers a", "one report"},  {"--callees '('", "not a regex"},
        {"--tree --annotate a", "one report"}, {"--min 101", "--min"},
    };
    test_write_file("in.folded", "a;b 1\n");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct result result = run("stacktap report in.folded %s", cases[i][0]);
        ck_assert_int_eq(result.status, 2);
        assert_contains(result.err, cases[i][1]);
    }
}
