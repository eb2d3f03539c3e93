#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "profile/formats/saved.h"
#include "profile/merge.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

#define TEXT(text) profile_add_string(profile, text)

/* Every field has a value. The fixture holds this profile, so only add to it in a new function. */
static struct profile *rich_profile(void)
{
    struct profile *profile = profile_create();
    profile->period = 10 * MILLISECOND;
    profile->start_time = 1700000000 * SECOND;
    profile->duration = 2 * SECOND;
    profile->command = TEXT("app --say 'a\nb' \xff");
    uint32_t app = profile_add_mapping(
        profile, (struct profile_mapping){0x1000, 0x5000, 0x800, TEXT("/opt/app"), TEXT("abcd"),
                                          CODE_PROGRAM});
    uint32_t kernel = profile_add_mapping(profile, (struct profile_mapping){.kind = CODE_KERNEL});
    struct profile_function functions[] = {
        {TEXT("inner\xc3"), 0, 0, TEXT("a.h"), 0},
        {TEXT("n::f<int>"), TEXT("_ZN1n1fIiEEvv"), TEXT("g\nh"), TEXT("src/a.cc"), 10},
    };
    struct profile_line lines[] = {{profile_add_function(profile, functions[0]), 3},
                                   {profile_add_function(profile, functions[1]), 12}};
    uint32_t stack[] = {
        profile_add_named_location(profile, kernel, TEXT("schedule")),
        profile_add_location(
            profile, (struct profile_location){0x1234, app, profile_add_lines(profile, lines, 2)}),
        profile_add_location(profile, (struct profile_location){UINT64_MAX, 0, 0}),
    };
    struct profile_sample samples[] = {
        {profile_add_stack(profile, stack, 3),
         {7, 8, TEXT("w\xfe"), 1, STATE_WAITING, WALK_ROOT, WAIT_MUTEX},
         3,
         6e7,
         0},
        {profile_add_stack(profile, stack + 1, 1),
         {7, 7, TEXT("app"), 2, STATE_RUNNING, WALK_TOO_DEEP, WAIT_NONE},
         1,
         1e7 / 3,
         0},
        {0, {7, 9, 0, 3, STATE_RUNNING, WALK_NOT_CAPTURED, WAIT_NONE}, 2, 2e7, 0},
        {0, {0}, 1, 1e7, 0},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        profile_add_sample(profile, samples[i]);
    return profile;
}

static void describe_location(FILE *out, const struct profile *profile, uint32_t id)
{
    const struct profile_mapping *mapping = &profile->mappings[profile->locations[id].mapping];
    fprintf(out, " %" PRIx64 " in %" PRIx64 "-%" PRIx64 "@%" PRIx64 " %s %s %d\n",
            profile->locations[id].address, mapping->start, mapping->limit, mapping->file_offset,
            profile_string(profile, mapping->path), profile_string(profile, mapping->build_id),
            mapping->kind);
    struct profile_lines list = profile_lines(profile, id);
    for (size_t i = 0; i < list.count; i++) {
        const struct profile_function *function = &profile->functions[list.lines[i].function];
        fprintf(out, "  %s|%s|%s|%s|%u|%u\n", profile_string(profile, function->name),
                profile_string(profile, function->system_name),
                profile_string(profile, function->aliases), profile_string(profile, function->file),
                function->start_line, list.lines[i].line);
    }
}

static char *describe(const struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "%" PRId64 " %" PRId64 " %" PRId64 " %s\n", profile->period, profile->start_time,
            profile->duration, profile_string(profile, profile->command));
    array_each(sample, profile->samples) {
        struct labels labels = sample->labels;
        fprintf(out, "%" PRId64 " %a %d %d %s %u %d %d %d\n", sample->count, sample->weight,
                labels.pid, labels.tid, profile_string(profile, labels.thread), labels.block,
                labels.state, labels.walk_end, labels.wait);
        struct profile_stack stack = profile_stack(profile, sample->stack);
        for (size_t i = 0; i < stack.depth; i++)
            describe_location(out, profile, stack.locations[i]);
    }
    fclose(out);
    return test_keep(text);
}

static void save(const struct profile *profile, const char *path)
{
    SCOPED(stream_close) FILE *file = fopen(path, "we");
    pprof_write(file, profile);
}

static struct profile *load(const char *path)
{
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct error error;
    struct profile *profile = saved_read(fd, path, NULL, &error);
    ck_assert_msg(profile, "%s", error.message);
    return profile;
}

TEST(round_trip_keeps_every_field_and_gives_the_same_bytes)
{
    OWNED(profile) *original = rich_profile();
    save(original, "first");
    OWNED(profile) *copy = load("first");
    ck_assert_str_eq(describe(copy), describe(original));
    save(copy, "second");
    run_ok("cmp first second");
}

TEST(file_of_the_first_release_still_reads)
{
    run_ok("base64 -d %s >old", test_source("tests/fixtures/format-1.pb.gz.base64"));
    OWNED(profile) *expected = rich_profile();
    OWNED(profile) *old = load("old");
    ck_assert_str_eq(describe(old), describe(expected));
}

TEST(bare_and_fractional_counts_survive)
{
    test_write_file("in",
                    "main;a 0.1\nmain;b_[k] 2.5\n[truncated];c 7\n[truncated] 1\nmain 1e17\n");
    OWNED(profile) *original = load("in");
    save(original, "saved");
    OWNED(profile) *copy = load("saved");
    ck_assert_str_eq(describe(copy), describe(original));
}

TEST(file_cut_short_anywhere_is_refused)
{
    OWNED(profile) *original = rich_profile();
    save(original, "packed");
    run_ok("gzip -d <packed >plain");
    static const char *const paths[] = {"packed", "plain"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        SCOPED(fd_close) int fd = open(paths[i], O_RDWR | O_CLOEXEC);
        for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size--) {
            ck_assert(ftruncate(fd, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
            struct error error;
            ck_assert_msg(!saved_read(fd, paths[i], NULL, &error), "%s cut to %ld", paths[i], size);
            assert_contains(error.message, paths[i]);
        }
    }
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
    {"\x68\x01\x32\x12#stacktap format 2", "upgrade stacktap"},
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
    OWNED(profile) *profile = load("in");
    ck_assert_double_eq(profile->samples[0].weight, 3);
}

TEST(merge_adds_time_and_lets_blocks_follow_on)
{
    struct profile *faster = rich_profile();
    faster->period = MILLISECOND;
    faster->start_time -= SECOND;
    struct merge merge = {0};
    merge_add(&merge, rich_profile());
    merge_add(&merge, faster);
    OWNED(profile) *sum = merge_finish(&merge);
    ck_assert_int_eq(sum->period, MILLISECOND);
    ck_assert_int_eq(sum->start_time, 1699999999 * SECOND);
    ck_assert_int_eq(sum->duration, 4 * SECOND);
    assert_contains(profile_string(sum, sum->command), "app --say");
    static const uint32_t blocks[] = {1, 2, 3, 0, 4, 5, 6};
    ck_assert_uint_eq(arrlenu(sum->samples), COUNT_OF(blocks));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        ck_assert_uint_eq(sum->samples[i].labels.block, blocks[i]);
    ck_assert_uint_eq(sum->samples[4].stack, sum->samples[0].stack);
    ck_assert_double_eq(sum->samples[4].weight, 6e7);
    ck_assert_double_eq(sum->samples[3].weight, 2e7);
}

TEST_EACH(bare_count_is_one_period_in_either_order, 2)
{
    test_write_file("in", "main 2.5\n");
    struct profile *inputs[] = {load("in"), rich_profile()};
    struct merge merge = {0};
    merge_add(&merge, inputs[_i]);
    merge_add(&merge, inputs[1 - _i]);
    OWNED(profile) *sum = merge_finish(&merge);
    ck_assert_double_eq(arrlast(sum->samples).weight, 25 * MILLISECOND);
    ck_assert_int_eq(sum->duration, 0);
}

/* Each location spells out one name of a mebibyte. */
static void save_long_names(const char *path, uint32_t first, uint32_t count)
{
    OWNED(profile) *profile = profile_create();
    string_id name = TEXT(test_format("%*s", 1 << 20, "f"));
    uint32_t named = profile_add_named_location(profile, 0, name);
    struct profile_location location = profile->locations[named];
    for (uint32_t i = first; i < first + count; i++) {
        location.address = i;
        uint32_t id = profile_add_location(profile, location);
        profile_add_sample(
            profile, (struct profile_sample){
                         .stack = profile_add_stack(profile, &id, 1), .count = 1, .weight = 1});
    }
    save(profile, path);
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

TEST(profile_past_the_limit_on_size_is_known_before_writing)
{
    enum { PART = 16 << 20, PARTS = 16 };
    OWNED(profile) *profile = rich_profile();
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
