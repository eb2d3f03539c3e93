#include "tests/harness/profiles.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "profile/formats/saved.h"
#include "tests/harness/test.h"

#define TEXT(text) profile_add_string(profile, text)

/* Every field has a value. The fixture holds this profile, so only add to it in a new function. */
struct profile *profiles_example(void)
{
    struct profile *profile = profile_create();
    profile->period = 10 * MILLISECOND;
    profile->start_time = 1700000000 * SECOND;
    profile->duration = 2 * SECOND;
    profile->command = TEXT("app --say 'a\nb' \xff");
    uint32_t app = profile_add_mapping(
        profile, (struct profile_mapping){0x1000, 0x5000, 0x800, TEXT("/opt/app"), TEXT("abcd"),
                                          CODE_PROGRAM, false});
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
         {7, 8, TEXT("w\xfe"), 1, STATE_WAITING, WALK_ROOT, WAIT_MUTEX, 0, 0},
         3,
         6e7,
         0},
        {profile_add_stack(profile, stack + 1, 1),
         {7, 7, TEXT("app"), 2, STATE_RUNNING, WALK_TOO_DEEP, WAIT_NONE, 0, 0},
         1,
         1e7 / 3,
         0},
        {0, {7, 9, 0, 3, STATE_RUNNING, WALK_NOT_CAPTURED, WAIT_NONE, 0, 0}, 2, 2e7, 0},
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

char *profiles_describe(const struct profile *profile)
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

void profiles_save(const struct profile *profile, const char *path)
{
    SCOPED(stream_close) FILE *file = fopen(path, "we");
    pprof_write(file, profile, NULL);
}

struct profile *profiles_load(const char *path)
{
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct error error;
    struct profile *profile = saved_read(fd, path, &(struct folded_options){0}, NULL, &error);
    ck_assert_msg(profile, "%s", error.message);
    return profile;
}
