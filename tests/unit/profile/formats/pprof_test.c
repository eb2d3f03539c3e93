#include <fcntl.h>

#include "base/array.h"
#include "profile/formats/pprof.h"
#include "profile/formats/saved.h"
#include "tests/harness/profiles.h"
#include "tests/harness/test.h"

TEST(bare_and_fractional_counts_survive)
{
    test_write_file("in",
                    "main;a 0.1\nmain;b_[k] 2.5\n[truncated];c 7\n[truncated] 1\nmain 1e17\n");
    OWNED(profile) *original = profiles_load("in");
    profiles_save(original, "saved");
    OWNED(profile) *copy = profiles_load("saved");
    ck_assert_str_eq(profiles_describe(copy), profiles_describe(original));
}

/* Each follows one sample type and an empty string. */
static const struct {
    const char *bytes, *cause;
} faults[] = {
    {"\x12\x04\x08\x09\x10\x01", "location 9 is missing"},
    {"\x22\x04\x08\x01\x10\x05", "mapping 5 is missing"},
    {"\x22\x06\x08\x01\x22\x02\x08\x04", "function 4 is missing"},
    {"\x2a\x04\x08\x01\x10\x63", "string 99 is missing"},
    {"\x2a\x02\x08\x03\x2a\x02\x08\x03", "function id 3 is used twice"},
    {"\x22\x02\x18\x01", "location id 0 is not allowed"},
    {"\x12\x04\x10\x01\x10\x01", "2 values for 1 types"},
    {"\x12\x0b\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "negative values"},
    {"\x12\xff\xff\xff\xff\x0f", "runs past its end"},
    {"\x12\x01\x0a", "a sample cannot be decoded"},
    {"\x68\x01\x32\x12#stacktap format 3", "upgrade stacktap"},
};

TEST_EACH(damage_is_refused_with_its_cause, COUNT_OF(faults))
{
    char bytes[64] = "\x0a\x00\x32\x00";
    char *end = stpcpy(bytes + 4, faults[_i].bytes);
    OWNED(profile) *profile = profile_create();
    struct error error;
    ck_assert(!pprof_read(bytes, (size_t)(end - bytes), profile, &error));
    assert_contains(error.message, faults[_i].cause);
}

TEST(text_with_control_bytes_is_not_taken_for_pprof)
{
    test_write_file("in", "ping\x01;work 3\r\n");
    OWNED(profile) *profile = profiles_load("in");
    ck_assert_double_eq(profile->samples[0].weight, 3);
}

TEST(profile_past_the_limit_on_size_is_known_before_writing)
{
    enum { PART = 16 << 20, PARTS = 16 };
    OWNED(profile) *profile = profiles_example();
    struct error error;
    ck_assert(pprof_check_readable(profile, &error));
    SCOPED(pointer_free) char *name = memset(memory_allocate(PART, 1), 'x', PART);
    for (int i = 0; i < PARTS; i++) {
        name[i] = 'y';
        profile_add_sample(
            profile,
            (struct profile_sample){
                .labels.thread = profile_add_bytes(profile, name, PART), .count = 1, .weight = 1});
    }
    ck_assert(!pprof_check_readable(profile, &error));
    assert_contains(error.message, "over 256 MiB");
}

TEST(fields_may_come_unpacked_in_any_order_and_beside_unknown_ones)
{
    /* Locations 300 and 2, then twice a sample with its label first and an unknown field. */
#define SAMPLE "\x12\x12\x1a\x04\x08\x01\x18\x07\x08\x02\x10\x05\x7d\x01\x02\x03\x04\x08\xac\x02"
    static const char bytes[] =
        "\x0a\x00\x32\x00\x32\x03pid"
        "\x22\x05\x18\x09\x08\xac\x02\x22\x04\x08\x02\x18\x08" SAMPLE SAMPLE;
    OWNED(profile) *profile = profile_create();
    struct error error;
    ck_assert_msg(pprof_read(bytes, sizeof bytes - 1, profile, &error), "%s", error.message);
    ck_assert_uint_eq(arrlenu(profile->samples), 1);
    ck_assert(profile->samples[0].count == 10 && profile->samples[0].labels.pid == 7);
    struct profile_stack stack = profile_stack(profile, profile->samples[0].stack);
    ck_assert_uint_eq(stack.depth, 2);
    ck_assert_uint_eq(profile->locations[stack.locations[0]].address, 8);
    ck_assert_uint_eq(profile->locations[stack.locations[1]].address, 9);
}
