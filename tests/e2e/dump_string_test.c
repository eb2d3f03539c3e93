/* `stacktap dump --string`, on tests/targets/globals.c. */
#include "base/array.h"
#include "tests/harness/dumping.h"

static const char *string_of(pid_t pid, const char *symbol)
{
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", "", 1);
    json_t *dump = dump_of(pid, test_format("--string %s", symbol));
    return dumped_text(dump, test_format("processes.0.strings.%s", symbol));
}

TEST(pointers_and_arrays_are_read)
{
    static const char *const cases[][2] = {
        {"query", "SELECT 1 FROM t"},
        {"in_bss", "static"},
        {"pointer_sized", "abcdef"},
        {"unterminated", "xyz"},
        {"private_text", "static"},
        {"optarg", "copied"},
        {"program_invocation_short_name", "globals"},
    };
    pid_t pid = target_start("globals").pid;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(string_of(pid, cases[i][0]), cases[i][1]);
}

TEST(what_is_no_string_is_explained)
{
    static const char *const cases[][2] = {
        {"nothing", "NULL"},   {"wild", "0x7123456789ab"},     {"missing", "no variable"},
        {"number", "no text"}, {"per_thread", "thread-local"},
    };
    pid_t pid = target_start("globals").pid;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_ok("stacktap dump %d --string %s 2>&1", pid, cases[i][0]).out,
                        cases[i][1]);
    assert_contains(
        dumped_text(dump_of(pid, "--string nothing"), "processes.0.string_problems.nothing"),
        "NULL");
}

TEST(a_long_string_is_cut_and_says_so)
{
    const char *value = string_of(target_start("globals").pid, "endless");
    ck_assert_uint_eq(strspn(value, "a"), 16384);
    ck_assert_str_eq(value + 16384, "...");
}

TEST(a_stripped_program_gives_what_it_exports)
{
    run_ok("cc -D_GNU_SOURCE -s -rdynamic -o app %s", test_source("tests/targets/globals.c"));
    ck_assert_str_eq(string_of(target_start("./app").pid, "query"), "SELECT 1 FROM t");
}

TEST(a_cxx_variable_is_found_by_its_qualified_name)
{
    ck_assert_str_eq(string_of(target_start("shared_mutex").pid, "bank::motto"), "in a namespace");
}
