#include <jansson.h>

#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/recording.h"

static void write_inputs(void)
{
    test_write_file("old", "main;emit 25\nmain;parse 25\nmain;parse;lex 50\n");
    test_write_file("new", "main;emit 1500\nmain;parse 496\nmain;<log> 4\n");
}

/* The function's entry in the JSON of `stacktap diff ARGUMENTS`; the caller releases it. */
static json_t *change_of(const char *arguments, const char *name)
{
    json_auto_t *all = json_loads(run_ok("stacktap diff --json %s", arguments).out, 0, NULL);
    json_t *functions = json_object_get(all, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);
        if (strcmp(json_string_value(json_object_get(function, "name")), name) == 0)
            return json_incref(function);
    }
    ck_abort_msg("%s is not listed", name);
    return NULL;
}

TEST(table_compares_shares_and_names_what_came_and_went)
{
    write_inputs();
    char *table = run_ok("stacktap diff old new | tr -s ' '").out;
    assert_contains(table, " 75.0% 24.8% -50.2 25.0% 24.8% -0.2 +421 parse\n"
                           " 25.0% 75.0% +50.0 25.0% 75.0% +50.0 +1475 emit\n"
                           " 50.0% 0.0% -50.0 50.0% 0.0% -50.0 -50 lex (vanished)\n");
    assert_contains(table, "1 more under 0.5%");
    assert_contains(run_ok("stacktap diff old new --min 0").out, "<log> (new)");
}

TEST(folded_text_has_no_marks_and_says_why)
{
    write_inputs();
    char *table = run_ok("stacktap diff old - <new").out;
    assert_contains(table, "old does not say when its samples were taken");
    assert_lacks(table, "*");
    json_auto_t *lex = change_of("old new", "lex");
    ck_assert(json_is_null(json_object_get(lex, "significant")));
    ck_assert(dumped_real(lex, "before") == 0.5 && dumped_real(lex, "after") == 0);
}

TEST(pattern_need_match_in_only_one_profile)
{
    write_inputs();
    assert_contains(run_ok("stacktap diff old new --focus lex -o a.svg").out, "lex (vanished)");
    assert_contains(test_read_file("a.svg"), "lex (0 samples, 0.00%)&#10;Before: 50 samples");
    assert_contains(run_ok("stacktap diff new old --focus lex -o a.svg").out, "lex (new)");
    assert_lacks(test_read_file("a.svg"), "<title>[vanished]");
    json_auto_t *emit = change_of("old new --ignore lex", "emit");
    ck_assert(dumped_real(emit, "before") == 0.5 && dumped_real(emit, "after") == 0.75);
}

TEST(still_picture_shows_changes_and_vanished_stacks)
{
    write_inputs();
    run_ok("stacktap diff old new -o a.svg && xmllint --noout a.svg && rsvg-convert a.svg >a.png");
    char *svg = test_read_file("a.svg");
    assert_contains(svg, "parse (496 samples, 24.80%)&#10;Before: 75 samples, 75.00%&#10;"
                         "Change: -50.20 points</title><rect class=\"less4\"");
    assert_contains(svg, "lex (0 samples, 0.00%)&#10;Before: 50 samples, 50.00%&#10;Change: -50.00 "
                         "points, in stacks that vanished</title><rect class=\"vanished\"");
}

static const struct {
    const char *arguments;
    int status;
    const char *message;
} failures[] = {
    {"old", 2, "name two profiles"},
    {"old new new", 2, "name two profiles"},
    {"- - <old", 2, "only one profile"},
    {"old new -o a.png", 2, "ends in .svg"},
    {"old absent", 1, "cannot read absent"},
    {"old new --focus prase", 1, "nearest: parse"},
    {"old new --mode cpu", 1, "old has samples without them"},
    {"old new --thread a", 1, "old: --thread needs thread names"},
    {"old new >/dev/full", 1, "No space left"},
};

TEST_EACH(failures_name_their_cause, COUNT_OF(failures))
{
    write_inputs();
    struct result result = run("stacktap diff %s", failures[_i].arguments);
    ck_assert_int_eq(result.status, failures[_i].status);
    assert_contains(result.err, failures[_i].message);
}

static void record(const char *command, const char *options)
{
    struct child target = target_start(command);
    run_ok("stacktap record %d %s", target.pid, options);
    child_finish(&target);
}

LONELY_TEST(fix_shows_as_a_change_beyond_noise)
{
    record("word_list", "-d 1 -r 499 -o before.pb.gz");
    record("word_list fixed", "-d 1 -r 499 -o after.pb.gz");
    json_auto_t *length = change_of("before.pb.gz after.pb.gz", "list_length");
    ck_assert(json_is_true(json_object_get(length, "significant")));
    ck_assert_double_gt(dumped_real(length, "before"), 0.9);
    ck_assert_double_lt(dumped_real(length, "after"), 0.5);
    ck_assert_double_gt(dumped_real(length, "seconds_before"),
                        2 * dumped_real(length, "seconds_after"));
    assert_contains(run_ok("stacktap diff before.pb.gz after.pb.gz").out, "beyond noise (*)");
}

/* One pair in twenty may raise a false alarm, so the marks of a real pair cannot be asserted:
 * statistics_test.c counts them. */
LONELY_TEST(runs_of_one_program_agree_whatever_their_length_and_rate)
{
    record("word_list", "-d 0.6 -r 997 -o short.pb.gz");
    record("word_list", "-d 1.5 -r 199 -o long.pb.gz");
    json_auto_t *length = change_of("short.pb.gz long.pb.gz", "list_length");
    ck_assert(json_is_boolean(json_object_get(length, "significant")));
    ck_assert_double_eq_tol(dumped_real(length, "before"), dumped_real(length, "after"), 0.1);
    char *table = run_ok("stacktap diff short.pb.gz long.pb.gz").out;
    assert_contains(table, "Noise between separate runs of a program is not");
    assert_contains(table, "only if both runs did the same work");
    assert_contains(run_ok("stacktap diff long.pb.gz long.pb.gz").out,
                    "Nothing changed beyond noise");
}
