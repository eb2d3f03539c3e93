#include "base/array.h"
#include "flamegraph/flamegraph.h"
#include "flamegraph/layout.h"
#include "profile/filter.h"
#include "profile/formats/folded.h"
#include "tests/harness/test.h"

static uint32_t named(struct profile *profile, const char *name)
{
    return profile_add_named_location(profile, 0, profile_add_string(profile, name));
}

static void add(struct profile *profile, uint32_t leaf, struct labels labels, double weight)
{
    uint32_t stack = profile_add_stack(profile, (uint32_t[]){leaf, named(profile, "main")}, 2);
    profile_add_sample(profile, (struct profile_sample){stack, labels, 1, weight, 0});
}

static struct profile *example(void)
{
    struct profile *profile = profile_create();
    string_id io = profile_add_string(profile, "io"),
              worker = profile_add_string(profile, "pool 1");
    struct profile_function outer = {.name = profile_add_string(profile, "work"),
                                     .aliases = profile_add_string(profile, "toil\nlabour")};
    struct profile_function inner = {.name = profile_add_string(profile, "[T; 4]")};
    struct profile_line lines[] = {{profile_add_function(profile, inner), 0},
                                   {profile_add_function(profile, outer), 0}};
    uint32_t work = profile_add_location(
        profile, (struct profile_location){.lines = profile_add_lines(profile, lines, 2)});
    add(profile, work, (struct labels){.thread = worker, .state = STATE_RUNNING}, 6);
    add(profile, named(profile, "read"), (struct labels){.thread = io, .state = STATE_WAITING}, 2);
    struct labels lost = {.thread = io, .state = STATE_WAITING, .walk_end = WALK_NOT_CAPTURED};
    profile_add_sample(profile, (struct profile_sample){0, lost, 1, 1, 0});
    return profile;
}

static char *written(struct view_options options, bool as_svg)
{
    struct error error;
    OWNED(profile) *profile = example();
    ck_assert(profile_filter(profile, &options, &error));
    OWNED(view) *view = view_create(profile, &options, &error);
    FILE *stream = fopen("out", "w");
    ck_assert(stream && view);
    if (as_svg)
        flamegraph_write(stream, view, &flamegraph_defaults);
    else
        folded_write(stream, view);
    fclose(stream);
    return test_read_file("out");
}

static const struct {
    struct view_options options;
    const char *folded;
} views[] = {
    {{.mode = VIEW_WALL}, "[truncated] 1\nmain;read 2\nmain;work;[T: 4] 6\n"},
    {{.mode = VIEW_CPU, .no_inline = true}, "main;work 6\n"},
    {{.mode = VIEW_WAIT, .threads = true}, "io;[truncated] 1\nio;main;read 2\n"},
    {{.thread = "^pool", .threads = true}, "pool_1;main;work;[T: 4] 6\n"},
    {{.focus = "^labour$"}, "main;work;[T: 4] 6\n"},
    {{.ignore = "main"}, "[truncated] 1\n"},
    {{.mode = VIEW_CPU, .thread = "io"}, ""},
};

TEST_EACH(options_choose_and_spell_the_stacks, COUNT_OF(views))
{
    ck_assert_str_eq(written(views[_i].options, false), views[_i].folded);
}

TEST(frame_that_runs_and_waits_shows_its_split)
{
    char *svg = written((struct view_options){.focus = "main"}, true);
    assert_contains(svg, "running 75.0%");
    assert_contains(svg, "waiting 25.0%");
    assert_contains(svg, "x=\"895.00\"");
    assert_contains(svg, "width=\"295.00\"");
}

TEST(layout_drops_only_narrow_frames)
{
    struct error error;
    OWNED(profile) *profile = profile_create();
    for (int i = 0; i < 1000; i++)
        add(profile, named(profile, test_format("f%d", i)), (struct labels){0}, 1);
    add(profile, named(profile, "wide"), (struct labels){0}, 1000);
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &error);

    SCOPED(stack_partition_clear)
    struct stack_partition partition = stack_partition_start(view, &flamegraph_defaults, NULL);
    SCOPED(layout_clear) struct layout whole = layout_build(&partition, 0.0005);
    ck_assert(arrlenu(whole.boxes) == 1003);
    SCOPED(layout_clear) struct layout cut = layout_build(&partition, 0.01);
    ck_assert(arrlenu(cut.boxes) == 3);
    ck_assert(cut.boxes[2].start == 1000 && cut.boxes[2].total == 1000);
}

TEST(stacks_that_read_alike_are_one_however_far_apart)
{
    OWNED(profile) *profile = profile_create();
    uint32_t first = named(profile, "work");
    add(profile, first, (struct labels){0}, 1);
    for (uint32_t i = 0; i < 2 * INTERNER_BATCH; i++) {
        SCOPED(pointer_free) char *name = memory_format("other%u", i);
        add(profile, named(profile, name), (struct labels){0}, 1);
    }
    struct profile_location second = profile->locations[first];
    second.address = 1;
    add(profile, profile_add_location(profile, second), (struct labels){0}, 1);
    struct error error;
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &error);
    ck_assert_uint_eq(arrlast(view->sample_stacks), view->sample_stacks[0]);
}
