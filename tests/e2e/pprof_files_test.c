#include <fcntl.h>

#include "base/array.h"
#include "profile/formats/saved.h"
#include "profile/time_order.h"
#include "tests/harness/child.h"
#include "tests/harness/go_pprof.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

TEST(round_trip_keeps_every_field_and_gives_the_same_bytes)
{
    OWNED(profile) *original = profiles_example();
    profiles_save(original, "first");
    OWNED(profile) *copy = profiles_load("first");
    ck_assert_str_eq(profiles_describe(copy), profiles_describe(original));
    profiles_save(copy, "second");
    run_ok("cmp first second");
}

TEST(file_of_the_first_release_still_reads)
{
    run_ok("base64 -d %s >old", test_source("tests/fixtures/format-1.pb.gz.base64"));
    OWNED(profile) *expected = profiles_example();
    OWNED(profile) *old = profiles_load("old");
    ck_assert_str_eq(profiles_describe(old), profiles_describe(expected));
    ck_assert(!old->has_queued && !old->resources && !time_order_is_kept(old));
    profiles_save(old, "again");
    run_ok("gzip -d <old >plain && gzip -d <again | cmp - plain");
}

static void assert_is_ordered_example(const char *path)
{
    OWNED(profile) *expected = ordered_profile_example();
    OWNED(profile) *profile = profiles_load(path);
    ck_assert_str_eq(profiles_describe(profile), profiles_describe(expected));
    ck_assert_str_eq(ordered_profile_describe(profile), ordered_profile_describe(expected));
    ck_assert(profile->has_queued && !profile->lacks_states);
    ck_assert_int_eq(profile->timeline.grain, expected->timeline.grain);
    ck_assert_uint_eq(arrlenu(profile->resources), 3);
    ck_assert_mem_eq(profile->resources, expected->resources, 3 * sizeof *profile->resources);
}

TEST(format_2_keeps_blames_order_and_resources_and_gives_the_same_bytes)
{
    OWNED(profile) *original = ordered_profile_example();
    profiles_save(original, "first");
    assert_is_ordered_example("first");
    run_ok("stacktap convert first -o second.pb.gz && cmp first second.pb.gz");
    run_ok("stacktap convert first --mode cpu -o cpu.pb.gz");
    OWNED(profile) *filtered = profiles_load("cpu.pb.gz");
    ck_assert(filtered->lacks_states);
    assert_contains(ordered_profile_describe(filtered), "7 0-1000 running main;parse\n7 3000-4000");
}

TEST(saved_file_of_format_2_still_reads)
{
    run_ok("base64 -d %s >old", test_source("tests/fixtures/format-2.pb.gz.base64"));
    assert_is_ordered_example("old");
}

/* Each sample stands for several faults. */
static void save_faults(const char *path)
{
    OWNED(profile) *profile = profile_create();
    profile->event = EVENT_FAULTS;
    profile_add_sample(
        profile,
        (struct profile_sample){ordered_profile_stack(profile, "main;grow"), {.tid = 1}, 3, 48, 0});
    profiles_save(profile, path);
}

TEST(page_faults_stay_page_faults)
{
    save_faults("faults");
    OWNED(profile) *copy = profiles_load("faults");
    ck_assert(copy->event == EVENT_FAULTS && !copy->period);
    ck_assert(copy->samples[0].count == 3 && copy->samples[0].weight == 48);
}

TEST(go_reads_format_2_and_what_it_rewrites_keeps_no_wrong_times)
{
    require_tool("go");
    OWNED(profile) *original = ordered_profile_example();
    profiles_save(original, "app.pb.gz");
    char *top = go_pprof("-top app.pb.gz | tr -s ' '").out;
    assert_contains(top, "Total samples = 10s");
    assert_contains(top, " 3s 30.00% 30.00% 3s 30.00% parse");
    assert_lacks(top, "#stacktap");
    assert_contains(go_pprof("-top -tagfocus=state=queued app.pb.gz").out, "accounting for 1s,");
    save_faults("faults.pb.gz");
    top = go_pprof("-top faults.pb.gz").out;
    assert_contains(top, "Type: page_faults");
    assert_contains(top, "of 48 total");

    go_pprof("-proto -ignore=idle -output=part.pb.gz app.pb.gz");
    OWNED(profile) *part = profiles_load("part.pb.gz");
    ck_assert(arrlenu(part->samples) == 8 && !time_order_is_kept(part));
}

TEST(file_cut_short_anywhere_is_refused)
{
    OWNED(profile) *original = profiles_example();
    profiles_save(original, "packed");
    run_ok("gzip -d <packed >plain");
    static const char *const paths[] = {"packed", "plain"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        SCOPED(fd_close) int fd = open(paths[i], O_RDWR | O_CLOEXEC);
        for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size--) {
            ck_assert(ftruncate(fd, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
            struct error error;
            ck_assert_msg(!saved_read(fd, paths[i], &(struct folded_options){0}, NULL, &error),
                          "%s cut to %ld", paths[i], size);
            assert_contains(error.message, paths[i]);
        }
    }
}

/* Each location spells out one name of a mebibyte. */
static void save_long_names(const char *path, uint32_t first, uint32_t count)
{
    OWNED(profile) *profile = profile_create();
    string_id name = profile_add_string(profile, test_format("%*s", 1 << 20, "f"));
    uint32_t named = profile_add_named_location(profile, 0, name);
    struct profile_location location = profile->locations[named];
    for (uint32_t i = first; i < first + count; i++) {
        location.address = i;
        uint32_t id = profile_add_location(profile, location);
        profile_add_sample(
            profile, (struct profile_sample){
                         .stack = profile_add_stack(profile, &id, 1), .count = 1, .weight = 1});
    }
    profiles_save(profile, path);
}

TEST(merge_that_could_not_be_read_back_is_not_written)
{
    save_long_names("a", 0, 600);
    save_long_names("b", 600, 600);
    struct result result = run("stacktap convert a b -o both.pb.gz");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err,
                    "could not read both.pb.gz back: its locations' names come to over");
    ck_assert_int_ne(access("both.pb.gz", F_OK), 0);
}
