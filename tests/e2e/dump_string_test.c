/* `stacktap dump --string`, on tests/targets/globals.c. */
#include "base/array.h"
#include "tests/harness/dumping.h"

static json_t *string_of(pid_t pid, const char *symbol)
{
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", "", 1);
    return dumped_at(dump_of(pid, test_format("--string %s", symbol)), "processes.0.strings.0");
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
        ck_assert_str_eq(dumped_text(string_of(pid, cases[i][0]), "value"), cases[i][1]);
}

TEST(what_is_no_string_is_explained)
{
    static const char *const cases[][2] = {
        {"nothing", "NULL"},   {"wild", "0x7123456789ab"},     {"missing", "no variable"},
        {"number", "no text"}, {"per_thread", "thread-local"},
    };
    pid_t pid = target_start("globals").pid;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(dumped_text(string_of(pid, cases[i][0]), "problem"), cases[i][1]);
}

TEST(a_long_string_is_cut_and_says_so)
{
    const char *value = dumped_text(string_of(target_start("globals").pid, "endless"), "value");
    ck_assert_uint_eq(strspn(value, "a"), 16384);
    ck_assert_str_eq(value + 16384, "...");
}

TEST(a_stripped_program_gives_what_it_exports)
{
    run_ok("cc -D_GNU_SOURCE -s -rdynamic -o app %s", test_source("tests/targets/globals.c"));
    ck_assert_str_eq(dumped_text(string_of(target_start("./app").pid, "query"), "value"),
                     "SELECT 1 FROM t");
}

TEST(a_cxx_variable_is_found_by_its_qualified_name)
{
    json_t *string = string_of(target_start("shared_mutex").pid, "bank::motto");
    ck_assert_str_eq(dumped_text(string, "value"), "in a namespace");
}
