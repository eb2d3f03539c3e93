/* Traces and speedscope files in order of time. speedscope.test.mjs gives them to a real reader. */
#include <jansson.h>

#include "base/array.h"
#include "profile/formats/ordered_export.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
#include "tests/harness/recording.h"

static void save_example(void)
{
    OWNED(profile) *profile = ordered_profile_example();
    profiles_save(profile, "app");
}

static int number_of(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

static const char *name_of(const json_t *object)
{
    return json_string_value(json_object_get(object, "name"));
}

/* A line for each event, with times in milliseconds. */
static char *describe_trace(const char *path)
{
    json_auto_t *trace = json_load_file(path, 0, NULL);
    ck_assert_ptr_nonnull(trace);
    json_t *events = json_object_get(trace, "traceEvents");
    char *text = memory_copy_text("");
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i), *arguments = json_object_get(event, "args");
        int start = number_of(event, "ts"), end = start + number_of(event, "dur");
        memory_append(&text, "%d/%d %s ", number_of(event, "pid"), number_of(event, "tid"),
                      name_of(event));
        if (arguments)
            memory_append(&text, "%s\n", name_of(arguments));
        else
            memory_append(&text, "%d-%d\n", start / 1000, end / 1000);
    }
    return test_keep(text);
}

TEST(trace_nests_frames_and_states_in_order)
{
    save_example();
    run_ok("stacktap convert app -o a.trace.json");
    ck_assert_str_eq(describe_trace("a.trace.json"),
                     "7/7 process_name app\n7/7 thread_name app\n7/7 main 0-4000\n"
                     "7/7 parse 0-2000\n7/7 [queued] 1000-2000\n"
                     "7/7 put 2000-3000\n7/7 [waiting: mutex cache_lock] 2000-3000\n"
                     "7/7 parse 3000-4000\n"
                     "7/8 thread_name writer\n7/8 run 0-4000\n"
                     "7/8 idle 0-2000\n7/8 [waiting: sleep] 0-2000\n"
                     "7/8 put 2000-4000\n7/8 audit 2000-3000\n7/8 [waiting: mutex 0x10] 3000-4000\n"
                     "9/9 process_name a\"<b\n9/9 thread_name a\"<b\n"
                     "9/9 other 1000-2000\n9/9 work 1000-2000\n"
                     "9/9 other 3000-4000\n9/9 work 3000-4000\n");
}

TEST(trace_of_a_part_keeps_its_times_and_follows_the_view)
{
    save_example();
    run_ok("stacktap convert app --since +2.5s --mode blame --thread app --format trace -o a");
    ck_assert_str_eq(describe_trace("a"),
                     "7/7 process_name app --serve\n7/7 thread_name app\n7/7 run 2500-3000\n"
                     "7/7 put 2500-3000\n7/7 audit 2500-3000\n7/7 flush 2500-3000\n"
                     "7/7 [waiting: mutex cache_lock] 2500-3000\n");
}

TEST(trace_of_input_with_no_order_is_refused_before_any_file_is_written)
{
    save_example();
    struct result result = run("stacktap convert app app -o a.folded -o a.trace.json");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "cannot write a trace of this profile: its samples have no times");
    ck_assert_str_eq(run_ok("ls a.* || true").out, "");
}

/* Two stacks, with names of this length, alternate, 2,000 times in all. */
static struct profile *alternate_stacks(size_t depth, int length)
{
    struct profile *profile = ordered_profile_create();
    uint32_t stacks[2];
    for (int i = 0; i < 2; i++) {
        string_id name = profile_add_string(profile, test_format("%*d", length, i));
        SCOPED(array_free) uint32_t *locations = NULL;
        for (uint32_t location = profile_add_named_location(profile, 0, name);
             arrlenu(locations) < depth;)
            arrput(locations, location);
        stacks[i] = profile_add_stack(profile, locations, depth);
    }
    for (int i = 0; i < 2000; i++)
        ordered_profile_add(profile, stacks[i % 2], (struct labels){.tid = 1}, 10 * i, 10 * i + 10);
    return profile;
}

static size_t mebibyte_a_frame(const struct ordered_export *export, size_t position)
{
    return ordered_export_stack(export, position).depth << 20;
}

TEST_EACH(large_export_gives_up_times_and_then_depth_and_says_so, 2)
{
    OWNED(profile) *profile = alternate_stacks(_i ? 64 : 1, 1);
    struct error error;
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &error);
    const char *said = "";
    SCOPED(ordered_export_clear)
    struct ordered_export export = ordered_export_fit(
        view, mebibyte_a_frame, &(struct warner){test_note_warning, (void *)&said});
    ck_assert_uint_le(arrlenu(export.runs) * export.depth, ORDERED_EXPORT_LIMIT_MIB);
    ck_assert_uint_gt(arrlenu(export.runs) * export.depth, ORDERED_EXPORT_LIMIT_MIB / 4);
    assert_contains(said, "times are rounded to");
    ck_assert_int_eq(count_occurrences(said, "frames from their root"), _i);
}

TEST(trace_stays_under_its_limit)
{
    OWNED(profile) *profile = alternate_stacks(8, 5000);
    profiles_save(profile, "big");
    struct result result = run_ok("stacktap convert big --format trace -o - | wc -c");
    assert_contains(result.err, "times are rounded to 20 ms");
    ck_assert_int_le(strtol(result.out, NULL, 10), ORDERED_EXPORT_LIMIT_MIB << 20);
    ck_assert_int_gt(strtol(result.out, NULL, 10), ORDERED_EXPORT_LIMIT_MIB << 18);
}

TEST(speedscope_has_each_thread_in_order_with_its_gaps)
{
    save_example();
    char *json =
        run_ok("stacktap convert app --ignore audit --format speedscope -o - | tr -d '\\n'").out;
    json_auto_t *file = json_loads(json, 0, NULL);
    ck_assert_uint_eq(json_array_size(json_object_get(file, "profiles")), 3);
    assert_contains(json, "\"name\":\"app (7)\",\"unit\":\"nanoseconds\",\"startValue\":0,"
                          "\"endValue\":4000000000,\"samples\":[[0,1],[0,1],[0,6],[0,1]]");
    assert_contains(json,
                    "\"samples\":[[2,3],[],[2,6]],\"weights\":[2000000000,1000000000,1000000000]");
}
