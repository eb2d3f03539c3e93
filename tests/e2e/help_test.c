/* --help and --version, and the man page and the table that are made from them. */
#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

static const char *const commands[] = {"record", "dump",   "top",    "flamegraph", "convert",
                                       "diff",   "report", "daemon", "serve"};

/* Columns of the table's rows that meet an awk condition. */
static char *rows(const char *condition, const char *columns)
{
    return run_ok("awk -F '\t' '%s { print %s }' '%s'", condition, columns,
                  test_built("help/table"))
        .out;
}

TEST(overview_lists_the_commands_that_these_tests_cover)
{
    const char *names = "";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names = test_format("%s%s\n", names, commands[i]);
    ck_assert_str_eq(rows("$1 == \"command\"", "$2"), names);
    assert_contains(run_ok("stacktap --help").out, "Examples:");
    ck_assert_str_eq(run_ok("stacktap --version").out, "stacktap " STACKTAP_VERSION "\n");
    ck_assert_str_eq(run_ok("stacktap help dump").out, run_ok("stacktap dump --help").out);
}

/* Options are parsed in order, so a last --version is reached only if the others are right. */
TEST_EACH(each_command_has_examples_whose_options_parse, COUNT_OF(commands))
{
    char *examples = rows(test_format("$1 == \"example\" && $2 == \"%s\"", commands[_i]), "$3");
    assert_contains(examples, test_format("stacktap %s ", commands[_i]));
    test_write_file("examples", examples);
    char *lines = run_ok("mkdir debug && sed -En 's/ ([<>|]|-- ).*//; /^stacktap /p' examples").out;
    for (char *line; (line = strsep(&lines, "\n")) && *line;)
        ck_assert_str_eq(run_ok("%s --version", line).out, "stacktap " STACKTAP_VERSION "\n");
}

/* argp writes --usage apart from --help, which the table is read from. */
TEST_EACH(table_and_man_page_have_every_option, COUNT_OF(commands))
{
    const char *command = commands[_i];
    test_write_file("table", rows(test_format("$1 == \"option\" && $2 == \"%s\"", command), "$4"));
    run_ok("ARGP_HELP_FMT=rmargin=2000 stacktap %s --usage | head -n 1 | grep -o '\\[--[a-z-]*' | "
           "cut -c 2- | sort >usage && test -s usage && sort table | diff - usage >&2",
           command);
    run_ok("groff -man -Tascii -P-cbou '%s' | sed -n '/^STACKTAP %s$/I,/^ *Examples$/p' | "
           "sed -En 's/^ {1,7}(-., )?(--[a-z-]+).*/\\2/p' >page && "
           "printf -- '--%%s\\n' help usage version | sort -u - page | comm -13 - usage >lost",
           test_built("help/stacktap.1"), command);
    ck_assert_str_eq(test_read_file("lost"), "");
}

TEST(completed_values_are_those_that_the_program_takes)
{
    char *options = rows("$6 ~ /^words / && !seen[$4]++", "$2 \" \" $4 \"\\t\" $6");
    assert_contains(options, "--mode");
    for (char *line; (line = strsep(&options, "\n")) && *line;) {
        const char *option = strsep(&line, "\t");
        const char *taken =
            run_ok("stacktap %s=bogus 2>&1 | sed -n 's/ or #rrggbb//; s/, not .*//; "
                   "s/,//g; s/ or / /; 1s/.* takes/words/p'",
                   option)
                .out;
        ck_assert_str_eq(taken, test_format("%s\n", line));
    }
}

TEST(man_page_gives_groff_nothing_to_warn_of)
{
    struct result page =
        run_ok("groff -man -ww -Tutf8 -P-cbou '%s'", test_built("help/stacktap.1"));
    ck_assert_str_eq(page.err, "");
    assert_contains(page.out, "stacktap flamegraph --focus '^parse' a.folded");
    assert_contains(page.out, "stacktap " STACKTAP_VERSION);
}
