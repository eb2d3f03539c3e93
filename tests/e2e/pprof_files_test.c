#include <fcntl.h>

#include "base/array.h"
#include "profile/formats/saved.h"
#include "tests/harness/child.h"
#include "tests/harness/profiles.h"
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
