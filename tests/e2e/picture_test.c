#include "base/array.h"
#include "flamegraph/flamegraph.h"
#include "tests/harness/child.h"
#include "tests/harness/profiles.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

#define FACTS "normalize-space(//*[@id=\"facts\"])"
#define LEGEND "normalize-space(//*[@id=\"legend\"])"

static void draw_one(const char *name, struct flamegraph_options options)
{
    OWNED(profile) *profile = profile_create();
    uint32_t location = profile_add_named_location(profile, 0, profile_add_string(profile, name));
    profile_add_sample(
        profile, (struct profile_sample){
                     .stack = profile_add_stack(profile, &location, 1), .count = 1, .weight = 1});
    struct error error;
    OWNED(view) *view = view_create(profile, &(struct view_options){.focus = name}, &error);
    FILE *stream = fopen("a.svg", "w");
    ck_assert(view && stream);
    flamegraph_write(stream, view, &options);
    ck_assert_int_eq(fclose(stream), 0);
}

static char *query(const char *path)
{
    char *answer = run_ok("xmllint --xpath '%s' a.svg", path).out;
    return strsep(&answer, "\n");
}

static const char *const hostile_texts[] = {
    "]]></style></title></text><script>evil()</script>",
    "\" onload=\"evil()\" x='",
    "#fff;} svg{background:url(evil)} /*",
    "&evil; <!-- \x01\x1b[2J\xff\xef\xbf\xbf\xe2\x80",
};

TEST_EACH(text_in_any_name_or_option_stays_text, COUNT_OF(hostile_texts))
{
    struct flamegraph_options options = flamegraph_defaults;
    options.title = options.subtitle = options.notes = options.count_name = options.name_type =
        options.font_type = options.background = hostile_texts[_i];
    draw_one(hostile_texts[_i], options);
    run_ok("rsvg-convert a.svg >a.png");
    ck_assert_str_eq(query("count(//*[name()=\"script\" or name()=\"style\"][contains(., "
                           "\"evil\")] | //@onload | //@style[contains(., \"evil\")])"),
                     "0");
    assert_contains(query("string(/*/*[name()=\"title\"])"), "evil");
}

TEST(first_rect_of_a_frame_has_its_place)
{
    run_ok("printf 'a 1\\nb 3\\n' | stacktap flamegraph -o a.svg");
    const char *rect = "//*[@id=\"frames\"]/*[starts-with(*[1], \"b (3 samples, 75.00%)\")]/*[2]";
    ck_assert_str_eq(query(test_format("concat(%s/@x, \" \", %s/@width)", rect, rect)),
                     "305.00 885.00");
}

TEST(inverted_picture_has_its_root_at_the_top)
{
    struct flamegraph_options options = flamegraph_defaults;
    const char *rise = "//*[@id=\"frames\"]/*[1]/*[2]/@y - //*[@id=\"frames\"]/*[2]/*[2]/@y";
    draw_one("f", options);
    ck_assert_str_eq(query(rise), "18");
    options.inverted = true;
    draw_one("f", options);
    ck_assert_str_eq(query(rise), "-18");
}

TEST(legend_lists_only_what_occurs)
{
    run_ok("echo 'a;b 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(LEGEND), "");
    run_ok("echo 'a;b_[k] 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(LEGEND), "code kernel");
    run_ok("echo 'a_[j];b_[i];c_[w] 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(LEGEND), "code JIT waker inlined");
}

static void draw_saved(const struct profile *profile, const char *options)
{
    profiles_save(profile, "a.pb.gz");
    run_ok("stacktap flamegraph a.pb.gz --width 1020 %s -o a.svg", options);
}

/* The class, left edge and width of each of the frame's rects. */
static char *rects_of(const char *name)
{
    return run_ok("xmllint --xpath '//*[@id=\"frames\"]/*[starts-with(*, \"%s (\")]/*[@width]"
                  "/@*[name()=\"class\" or name()=\"x\" or name()=\"width\"]' a.svg | cut -d'\"' "
                  "-f2 | xargs",
                  name)
        .out;
}

TEST(queued_time_lies_between_running_and_waiting)
{
    OWNED(profile) *profile = store_window(1, 0, 0, "m;a 20\nm;b;queued 30\nm;b;wait 50");
    draw_saved(profile, "");
    ck_assert_str_eq(query(LEGEND), "Running program Queued program Waiting program");
    assert_contains(query(FACTS), "100 samples · running 20.0% · queued 30.0% · waiting 50.0%");
    ck_assert_str_eq(rects_of("m"), "r 10.00 1000.00 q 210.00 800.00 w 510.00 500.00\n");
    ck_assert_str_eq(rects_of("b"), "q 210.00 800.00 w 510.00 500.00\n");
    ck_assert_str_eq(rects_of("queued"), "q 210.00 300.00\n");
    draw_saved(profile, "--mode runnable");
    assert_contains(query(FACTS), "running or queued only · running 40.0% · queued 60.0%");
}

TEST(blame_is_coloured_by_what_the_holder_did)
{
    OWNED(profile) *profile = store_window(1, 0, 0, "m;idle 500");
    store_add_lock_wait(profile, 1, "m;get 10", "cache", "m;put");
    store_add_lock_wait(profile, 1, "m;get 70", "cache", "m;put;wait");
    store_add_lock_wait(profile, 1, "m;get 20", "cache", NULL);
    draw_saved(profile, "--mode blame");
    assert_contains(query(FACTS), "100 samples · waits for locks, under their holders' stacks · "
                                  "holder running 10.0% · holder waiting 70.0% (file 100%)");
    ck_assert_str_eq(query(LEGEND), "Holder running program Holder waiting program");
    ck_assert_str_eq(rects_of("put"), "r 210.00 800.00 w 310.00 700.00\n");
    assert_contains(test_read_file("a.svg"),
                    "<g class=\"truncated\"><title>[no known holder] (20 samples");
}

TEST(faults_are_neither_time_nor_allocations)
{
    OWNED(profile) *profile = store_window(1, 0, 0, "m;fill 99\nm;touch 1");
    profile->event = EVENT_FAULTS;
    profile->period = 0;
    array_each(sample, profile->samples)
        sample->weight = (double)sample->count;
    draw_saved(profile, "");
    ck_assert_str_eq(query(FACTS), "100 faults · page faults show where memory is first touched · "
                                   "this is not an allocation profile");
    ck_assert_str_eq(query(LEGEND), "");
    assert_contains(test_read_file("a.svg"), "<title>touch (1 fault, 1.00%)");
}

TEST(rare_deep_stack_leaves_the_picture_short_and_says_so)
{
    run_ok("(echo 'main 999'; echo $(seq -s ';' 100) 1) | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query("/*/@height < 300"), "true");
    assert_contains(query("string(//*[@id=\"status\"])"), "95 rows of hairlines are left out");
    run_ok("(echo 'main 999'; echo $(seq -s ';' 100) 1) | stacktap flamegraph --minwidth 0 >a.svg");
    ck_assert_str_eq(query("/*/@height > 1800"), "true");
    run_ok("(echo 'main 9'; echo $(seq -s ';' 100) 1) | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query("/*/@height > 1800"), "true");
}
