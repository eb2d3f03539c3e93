#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

static const char clean[] = "main;emit 6\nmain;parse 1\nmain;parse;lex 3\n";

static const char *const respellings[] = {
    "sed 's/$/\\r/' in",
    "printf '\\357\\273\\277'; cat in",
    "echo '# run 5'; sed G in",
    "tr ' ' '\\t' <in",
    "sed 's/$/  /' in",
    "sort -r in",
    "gzip <in",
    "tr '\\n' '\\r' <in",
    "head -c -1 in",
    "sed 's/ 6/ 2.5/' in; echo 'main;emit 3.5'",
};

TEST_EACH(respelled_input_gives_the_same_bytes, COUNT_OF(respellings))
{
    test_write_file("in", clean);
    run_ok("stacktap flamegraph in -o clean.svg");
    ck_assert_str_eq(run_ok("(%s) | stacktap flamegraph | cmp - clean.svg", respellings[_i]).err,
                     "");
}

TEST(inputs_are_merged_and_filtered)
{
    test_write_file("in", clean);
    ck_assert_str_eq(run_ok("stacktap flamegraph in - --focus ^par --ignore lex -o - <in").out,
                     "main;parse 2\n");
}

TEST(any_name_gives_an_svg_that_real_readers_accept)
{
    test_write_file("in", "<a>&\"]]>;\x01\xff\xef\xbf\xbf;;é 2\n");
    run_ok("stacktap flamegraph in -o a.svg && xmllint --noout a.svg && rsvg-convert a.svg >a.png");
    assert_contains(test_read_file("a.svg"),
                    "<title>&lt;a&gt;&amp;&quot;]]&gt; (2 samples, 100.00%)");
}

TEST(graph_with_no_samples_says_so)
{
    assert_contains(run_ok("echo 'a 1' | stacktap flamegraph --ignore a | xmllint -").out,
                    "No samples");
}

TEST(bad_lines_are_reported_by_number)
{
    struct result result = run_ok("printf 'a 1\\nb\\nc -1\\nd nan\\n' | stacktap flamegraph -o -");
    ck_assert_str_eq(result.out, "a 1\n");
    for (int line = 2; line <= 4; line++)
        assert_contains(result.err, test_format("standard input:%d:", line));
}

static const struct {
    const char *command;
    int status;
    const char *message;
} failures[] = {
    {"stacktap flamegraph absent", 1, "cannot read absent: No such file"},
    {"stacktap flamegraph .", 1, "is a directory, but no store"},
    {"stacktap flamegraph </dev/null", 1, "has no stacks"},
    {"gzip <in | head -c 30 | stacktap flamegraph", 1, "cut short"},
    {"stacktap flamegraph in >/dev/full", 1, "No space left"},
    {"stacktap flamegraph in -o absent/a.svg", 1, "create its directory"},
    {"stacktap flamegraph in --mode cpu", 1, "needs thread states"},
    {"stacktap flamegraph in --threads", 1, "needs thread names"},
    {"stacktap flamegraph in --focus prase", 1, "nearest: parse"},
    {"stacktap flamegraph in --focus '('", 2, "not a regex"},
    {"stacktap flamegraph in -o a.png", 2, "--format"},
};

TEST_EACH(failures_name_their_cause, COUNT_OF(failures))
{
    test_write_file("in", clean);
    struct result result = run("%s", failures[_i].command);
    ck_assert_int_eq(result.status, failures[_i].status);
    assert_contains(result.err, failures[_i].message);
}
