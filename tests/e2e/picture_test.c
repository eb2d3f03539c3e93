#include "base/array.h"
#include "flamegraph/flamegraph.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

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
    const char *legend = "normalize-space(//*[@id=\"legend\"])";
    run_ok("echo 'a;b 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(legend), "");
    run_ok("echo 'a;b_[k] 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(legend), "code kernel");
    run_ok("echo 'a_[j];b_[i];c_[w] 1' | stacktap flamegraph -o a.svg");
    ck_assert_str_eq(query(legend), "code JIT waker inlined");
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
