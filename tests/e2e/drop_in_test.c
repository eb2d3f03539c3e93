/* stacktap flamegraph in the place of flamegraph.pl, judged by Debian's copy of that script. */
#include <math.h>
#include <unistd.h>

#include "base/array.h"
#include "base/random.h"
#include "base/scope.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

#define SCRIPT "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

struct drawn {
    char *name;
    double count, share, x, y, width;
};

static double attribute(const char *element, const char *name)
{
    const char *key = test_format(" %s=\"", name), *found = strstr(element, key);
    ck_assert_ptr_nonnull(found);
    return strtod(found + strlen(key), NULL);
}

static int compare_places(const void *left, const void *right)
{
    const struct drawn *first = left, *second = right;
    int rows = COMPARE(fabs(first->y), fabs(second->y));
    return rows ? rows : COMPARE(first->x, second->x);
}

/* Row by row from the root, whose y is 0. Both programs follow a frame's title with its rect. */
static struct drawn *frames_of(const char *svg)
{
    struct drawn *frames = NULL;
    double root_y = 0;
    for (const char *title = svg; (title = strstr(title, "<title>"));) {
        title += strlen("<title>");
        const char *end = strchr(title, '<'),
                   *facts = memmem(title, (size_t)(end - title), " (", 2);
        if (!facts || strncmp(end, "</title><rect", strlen("</title><rect")) != 0)
            continue;
        char *count = test_format("%.20s", facts + 2);
        for (char *comma; (comma = strchr(count, ','));)
            memmove(comma, comma + 1, strlen(comma));
        struct drawn frame = {
            .name = test_format("%.*s", (int)(facts - title), title),
            .count = strtod(count, NULL),
            .share = strtod(strstr(facts, ", ") + 2, NULL),
            .x = attribute(end, "x"),
            .y = attribute(end, "y"),
            .width = attribute(end, "width"),
        };
        if (strcmp(frame.name, "all") == 0)
            root_y = frame.y;
        arrput(frames, frame);
    }
    array_each(frame, frames)
        frame->y -= root_y;
    array_sort(frames, compare_places);
    return frames;
}

/* Names that start alike, and go on with bytes on either side of the space and the semicolon. */
static void write_random_profile(uint64_t seed, bool has_two_counts)
{
    static const char *const names[] = {"f", "f.cold", "f2", "f::g", "f_g", "f g", "F", "é", "f!"};
    SCOPED(stream_close) FILE *file = fopen("in", "we");
    for (int line = 0; line < 60; line++) {
        for (uint64_t left = 1 + random_next(&seed) % 5; left-- > 0;)
            fprintf(file, "%s%c", names[random_next(&seed) % COUNT_OF(names)], left ? ';' : ' ');
        if (has_two_counts)
            fprintf(file, "%d ", (int)(random_next(&seed) % 90));
        fprintf(file, "%d\n", 1 + (int)(random_next(&seed) % 90));
    }
}

static const char *const shared_flags[] = {
    "",
    "--reverse",
    "--inverted",
    "--reverse -inverted",
    "--total 9000",
    "--total=5",
    "--factor 3",
    "--minwidth 20",
    "--minwidth 0",
    "-width=777 --color java",
    "--negate --hash",
};

TEST_EACH(frames_agree_with_the_script, 2 * COUNT_OF(shared_flags))
{
    if (access(SCRIPT, R_OK) != 0)
        test_skip("libdevel-nytprof-perl is not installed");
    write_random_profile((uint64_t)_i, _i % 2);
    const char *flags = test_format("--height 16 %s in", shared_flags[_i / 2]);
    SCOPED(array_free) struct drawn *theirs = frames_of(run_ok("perl " SCRIPT " %s", flags).out);
    SCOPED(array_free) struct drawn *ours = frames_of(run_ok("stacktap flamegraph %s", flags).out);
    ck_assert_uint_gt(arrlenu(theirs), 20);
    ck_assert_uint_eq(arrlenu(ours), arrlenu(theirs));
    for (size_t i = 0; i < arrlenu(ours); i++) {
        ck_assert_str_eq(ours[i].name, theirs[i].name);
        ck_assert_double_eq(ours[i].count, theirs[i].count);
        ck_assert_double_eq_tol(ours[i].share, theirs[i].share, 0.011);
        ck_assert_double_eq_tol(ours[i].x, theirs[i].x, 0.06); /* the script rounds to 0.1 */
        ck_assert_double_eq_tol(ours[i].width, theirs[i].width, 0.11);
        ck_assert_double_eq(ours[i].y, theirs[i].y);
    }
}

/* Such as "all:3 a:2 b:1 ". */
static const char *outline(const char *lines, const char *flags)
{
    test_write_file("in", lines);
    SCOPED(array_free)
    struct drawn *frames = frames_of(run_ok("stacktap flamegraph %s in", flags).out);
    const char *text = "";
    array_each(frame, frames)
        text = test_format("%s%s:%g ", text, frame->name, frame->count);
    return text;
}

TEST(flame_chart_merges_only_neighbours)
{
    const char *lines = "m;z 1\nm;z 2\nm;a 4\nm 5\nm;z 6\n";
    ck_assert_str_eq(outline(lines, "--flamechart"), "all:18 m:18 z:3 a:4 z:6 ");
    ck_assert_str_eq(outline(lines, "--flamechart in"), "all:36 m:36 z:3 a:4 z:9 a:4 z:6 ");
}

TEST(least_width_may_be_a_share)
{
    ck_assert_str_eq(outline("a 89\nb 6\nc 5\n", "--minwidth 5.5%"), "all:100 a:89 b:6 ");
}

TEST(file_has_two_counts_only_if_every_line_has)
{
    ck_assert_str_eq(outline("pool 1 5\nmain 2\n", ""), "all:7 main:2 pool 1:5 ");
    ck_assert_str_eq(outline("pool 1 5\ngone 3 0\n", ""), "all:5 pool:5 ");
    assert_contains(run_ok("stacktap flamegraph in").err, "add --one-count");
    ck_assert_str_eq(outline("pool 1 5\n", "--one-count"), "all:5 pool 1:5 ");
    assert_contains(run_ok("printf 'a 1 2\\nb 3 4\\nc 5' | stacktap flamegraph").err,
                    ":3 has one count");
}

TEST(marks_survive_folding_and_stay_out_of_labels)
{
    const char *lines = "java_[j];small_[i];read_[k];waker_[w] 3\n";
    test_write_file("in", lines);
    ck_assert_str_eq(run_ok("stacktap convert in -o -").out, lines);
    ck_assert_str_eq(run_ok("stacktap convert in --no-inline -o -").out,
                     "java_[j];read_[k];waker_[w] 3\n");
    const char *svg = run_ok("stacktap flamegraph in").out;
    const char *const labels[] = {"java", "small", "read", "waker"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        assert_contains(svg, test_format(">%s</text>", labels[i]));
}

TEST(only_random_gives_other_bytes)
{
    write_random_profile(1, false);
    run_ok("for c in hot mem io wakeup chain java js perl red green blue aqua yellow purple orange;"
           "do stacktap flamegraph --color=$c in >$c.svg && "
           "stacktap flamegraph -colors $c --hash in | cmp - $c.svg || exit 1; done");
    run_ok("! cmp red.svg blue.svg && stacktap flamegraph --random in >1.svg && "
           "stacktap flamegraph --random in >2.svg && ! cmp 1.svg 2.svg");
}

TEST(palette_map_keeps_colours_between_graphs)
{
    test_write_file("in", "a;operator-> 1\n");
    test_write_file("palette.map", "old->rgb(9,9,9)\r\n\r\na->rgb(1,2,255)\r\n");
    const char *svg = run_ok("stacktap flamegraph --cp --random in").out;
    assert_contains(svg, "#0102ff");
    assert_contains(test_read_file("palette.map"),
                    "old->rgb(9,9,9)\na->rgb(1,2,255)\noperator->->rgb(");
    ck_assert(strcmp(run_ok("stacktap flamegraph --cp --random in").out, svg) == 0);
}

TEST(any_text_in_a_flag_stays_text)
{
    test_write_file("in", "a 1\n");
    const char *svg =
        run_ok("t=$(printf '\"]]>--><evil/>&\\001\\377'); stacktap flamegraph in --title \"$t\" "
               "--subtitle \"$t\" --notes \"$t\" --countname \"$t\" --nametype \"$t\" --fonttype "
               "\"$t\" "
               "--bgcolors '#ABCDEF' --encoding utf-8 | xmllint -")
            .out;
    assert_lacks(svg, "<evil");
}

static const struct {
    const char *command;
    int status;
    const char *message;
} refusals[] = {
    {"stacktap convert two -o -", 1, "two counts a line"},
    {"stacktap report two", 1, "add --one-count"},
    {"stacktap diff in two", 1, "two counts a line"},
    {"stacktap flamegraph two -o a.folded", 1, "two counts a line"},
    {"stacktap flamegraph in two", 1, "only some of the inputs"},
    {"stacktap convert in -o a.pb.gz; stacktap flamegraph --flamechart a.pb.gz", 1, "in order"},
    {"stacktap flamegraph in --flamechart -o a.pb.gz", 2, "keep no order"},
    {"echo a >palette.map; stacktap flamegraph in --cp", 1, "palette.map:1"},
    {"stacktap flamegraph in --colors pink", 2, "hot, mem"},
    {"stacktap flamegraph in --bgcolors '#fff;}x'", 2, "#rrggbb"},
    {"stacktap flamegraph in --minwidth 101%", 2, "0 to 100"},
    {"stacktap flamegraph in --nameattr in", 2, "not supported"},
    {"stacktap flamegraph in --encoding latin1", 2, "iconv"},
    {"echo ' sh 7 [000] 5.123456: raw_syscalls:sys_exit: NR 0 = 1' | stacktap flamegraph", 1,
     "perf script"},
};

TEST_EACH(refusals_name_their_cause, COUNT_OF(refusals))
{
    test_write_file("in", "a;b 1\n");
    test_write_file("two", "a;b 1 2\n");
    struct result result = run("%s", refusals[_i].command);
    ck_assert_int_eq(result.status, refusals[_i].status);
    assert_contains(result.err, refusals[_i].message);
}
