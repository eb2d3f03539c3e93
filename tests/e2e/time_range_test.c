/* --since and --until on a single recording. */
#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
#include "tests/harness/test.h"

static void write_inputs(void)
{
    setenv("TZ", "UTC", 1);
    OWNED(profile) *profile = ordered_profile_example();
    profiles_save(profile, "app");
    profile->event = EVENT_FAULTS;
    profile->period = 0;
    profiles_save(profile, "faults");
    run_ok("base64 -d %s >old && echo 'main 1' >text && mkdir store",
           test_source("tests/fixtures/format-1.pb.gz.base64"));
}

static char *folded(const char *options)
{
    return run_ok("stacktap convert app --thread app -o - %s", options).out;
}

TEST(offsets_and_clock_times_choose_the_same_part)
{
    static const char *const ranges[] = {
        "--since +1.5s --until +2250ms",
        "--since 2023-11-14T22:13:21.5Z --until @1700000002.25",
        "--since 22:13:21.5 --until 22:13:22.25",
        "--since +1.5 --until 22:13:22.25",
    };
    write_inputs();
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        ck_assert_str_eq(folded(ranges[i]), "main;parse 50\nmain;put 25\n");
    ck_assert_str_eq(folded("--since +0s --until +500ms"), "main;parse 50\n");
    ck_assert_str_eq(folded("--since +3.5s --until +1h"), "main;parse 50\n");
    ck_assert_str_eq(folded("--since 22:00 --until 1m"), folded(""));
}

TEST(saved_part_can_be_cut_again)
{
    write_inputs();
    run_ok("stacktap convert app --since +1.505s -o part.pb.gz");
    ck_assert_str_eq(
        run_ok("stacktap convert part.pb.gz --thread app --since +0.495s --until 22:13:23 -o -")
            .out,
        "main;put 100\n");
}

TEST(every_command_reads_the_part)
{
    write_inputs();
    assert_contains(run_ok("stacktap report app --since +2s --until +3s").out,
                    "200 samples in 1.0 s");
    assert_lacks(run_ok("stacktap flamegraph app --until +2s").out, "audit");
    assert_contains(run_ok("stacktap diff app app --since +3s").out,
                    "After:  app (+3s to +4s), 300 samples");
    char *table = run_ok("stacktap diff app --before ..+2s --after 22:13:22..+3s").out;
    assert_contains(table, "Before: app (+0s to +2s), 500 samples");
    assert_contains(table, "audit (new)");
}

TEST(one_process_of_several_has_no_resources)
{
    write_inputs();
    run_ok("stacktap convert app --process 7 -o one.pb.gz");
    OWNED(profile) *profile = profiles_load("one.pb.gz");
    ck_assert_ptr_null(profile->resources);
    resources_add(&profile->resources, (struct resource_reading){0});
    profiles_save(profile, "only");
    run_ok("stacktap convert only --process 7 -o same.pb.gz && cmp only same.pb.gz");
}

TEST(merging_format_1_with_queued_time_is_warned_of)
{
    write_inputs();
    assert_contains(run_ok("stacktap report old app").err, "queued time counts as running");
    assert_contains(run_ok("stacktap report app old").err, "queued time counts as running");
    ck_assert_str_eq(run_ok("stacktap report app app").err, "");
    ck_assert_str_eq(run_ok("stacktap report old old").err, "");
}

TEST(ranges_and_merges_that_cannot_be_served_name_their_cause)
{
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } failures[] = {
        {"report old --since +1s", 1, "format 1 did not keep; record again"},
        {"report text --until +1s", 1, "folded text has none"},
        {"report faults --until +1s", 1, "it counts page faults"},
        {"convert app app -o both.pb.gz && stacktap report both.pb.gz --since +1s", 1, "a merge"},
        {"report store --since +1s", 1, "store is a daemon's directory"},
        {"report app --since +4s", 1,
         "outside app, which runs from +0s to +4s (2023-11-14 22:13:20 to 22:13:24 UTC)"},
        {"report app --since 2s", 1, "+2s counts from its start"},
        {"report app --until 22:13", 1, "lies outside app"},
        {"report app --since +3s --until 22:13:22", 1, "ends before it starts"},
        {"report app --process 9 --until +1s", 1, "no samples from +0s to +1s"},
        {"report app --since +2s --until +1s", 2, "but is +2s to +1s"},
        {"report app --since +soon", 2, "'soon' is not a time"},
        {"report app --since +0x", 2, "is not a time"},
        {"diff app --before ..+2s --after +1s..", 2, "overlap"},
        {"diff app --before ..+2s --after 22:13:21..", 1, "overlap"},
        {"report app faults", 1, "only some of the inputs count page faults"},
        {"report faults text", 1, "only some of the inputs count page faults"},
        {"diff app faults", 1, "cannot compare page faults (faults) with time (app)"},
    };
    write_inputs();
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        struct result result = run("stacktap %s", failures[i].arguments);
        assert_contains(result.err, failures[i].message);
        ck_assert_int_eq(result.status, failures[i].status);
    }
}
