#include <jansson.h>

#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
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
    {"old --versus", 2, "on both sides"},
    {"--versus old new", 2, "on both sides"},
    {"old --versus new --versus old", 2, "given twice"},
    {"old ./old --versus new", 2, "./old is named twice"},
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

/* `slow` falls from about 50% to 20%, and `drifts` moves by less than it does between runs. */
static void write_runs(void)
{
    static const int drifts[] = {100, 200, 150, 120, 180};
    for (int i = 0; i < 5; i++) {
        int slow = 490 + 5 * i, scale = i ? 1 : 6;
        test_write_file(test_format("old%d", i),
                        test_format("slow %d\ndrifts %d\nrest %d\n", scale * slow,
                                    scale * drifts[i], scale * (1000 - slow - drifts[i])));
        test_write_file(test_format("new%d", i),
                        test_format("slow %d\ndrifts %d\nrest %d\n", slow - 300, drifts[i] + 40,
                                    1260 - slow - drifts[i]));
    }
}

TEST(several_runs_are_tested_against_their_spread_and_count_equally)
{
    write_runs();
    char *table = run_ok("stacktap diff old? --versus new? -o a.svg | tr -s ' '").out;
    assert_contains(table, "Before: old0 and 4 more, a mean of 2000 samples\n");
    assert_contains(table, "* 50.0% 20.0% -30.0 1.4 50.0% 20.0% -30.0 -800 slow\n");
    assert_contains(table, "\n 15.0% 19.0% +4.0 4.1 ");
    assert_lacks(table, "only large changes");
    assert_contains(test_read_file("a.svg"),
                    "slow (200 samples, 20.00%)&#10;Before: 1000 samples, 50.00%");
    json_auto_t *drifts = change_of("old? --versus new?", "drifts");
    ck_assert(json_is_false(json_object_get(drifts, "significant")));
    ck_assert_double_eq_tol(dumped_real(drifts, "spread"), 0.0412, 0.0001);
    char *json = run_ok("stacktap diff old? --json --versus new1 new2").out;
    assert_contains(json, "\"noise\": \"between_runs\"");
    assert_contains(json, "\"runs\": 2");
}

TEST(single_run_is_tested_against_the_spread_of_the_other_side)
{
    write_runs();
    char *table = run_ok("stacktap diff old? --versus - <new2 | tr -s ' '").out;
    assert_contains(table, "* 50.0% 20.0% -30.0");
    assert_contains(table, "The single run is taken to vary as much");
    assert_contains(table, "With 6 runs in all, only large changes earn a mark");
    ck_assert_str_eq(run_ok("stacktap diff old1 --versus new1").out,
                     run_ok("stacktap diff old1 new1").out);
}

TEST(run_that_a_filter_empties_has_no_shares)
{
    write_runs();
    test_write_file("old5", "other 5\n");
    char *table = run_ok("stacktap diff old? --versus new? --focus slow | tr -s ' '").out;
    assert_contains(table, "shares leave out 1 run with no samples");
    assert_contains(table, " 100.0% 100.0% 0.0 ");
    assert_contains(run_ok("stacktap diff old? --versus new? --focus other").out,
                    "new0 and 4 more has no samples to compare");
}

TEST(modes_and_page_faults_are_compared_in_their_own_terms)
{
    OWNED(profile) *profile = ordered_profile_example();
    profiles_save(profile, "app");
    char *table =
        run_ok("stacktap diff app --before ..+3s --after +3s.. --mode blame -o a.svg").out;
    assert_contains(table, "1.0 s of lock-waiting time");
    assert_contains(table, "flush (vanished)");
    assert_contains(table, "[no known holder] (new)");
    assert_contains(test_read_file("a.svg"), "flush (0 samples");
    assert_contains(run_ok("stacktap diff app --before ..+2s --after +2s.. --mode queued").out,
                    "-1.000 s  parse (vanished)");
    profile->event = EVENT_FAULTS;
    profile->period = 0;
    profiles_save(profile, "faults");
    assert_contains(run_ok("stacktap diff faults faults").out, " page faults\n");
    assert_contains(run_ok("stacktap diff faults faults --json").out, "\"unit\": \"page_faults\"");
}

TEST(cpu_time_of_format_1_is_said_to_include_queued_time)
{
    OWNED(profile) *profile = ordered_profile_example();
    profiles_save(profile, "new");
    profile->has_queued = false;
    profiles_save(profile, "old");
    assert_contains(run_ok("stacktap diff old new --mode cpu").out, "--mode runnable compares");
    assert_contains(run_ok("stacktap diff new old --mode cpu --json").out,
                    "--mode runnable compares");
    assert_lacks(run_ok("stacktap diff old new --mode runnable").out, "format 1");
    assert_lacks(run_ok("stacktap diff old old --mode cpu").out, "format 1");
    assert_contains(run("stacktap diff old new --mode queued").err, "old: --mode queued needs");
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
    assert_contains(table, "stacktap diff before-*.pb.gz --versus after-*.pb.gz");
    assert_contains(table, "only if both runs did the same work");
    assert_contains(run_ok("stacktap diff long.pb.gz long.pb.gz").out,
                    "Nothing changed beyond noise");
}
