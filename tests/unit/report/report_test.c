#include "base/array.h"
#include "base/random.h"
#include "base/utf8.h"
#include "report/flat.h"
#include "report/tree_report.h"
#include "tests/harness/dumping.h"

static struct profile *profile;

/* A frame is "name", "name:LINE" or "name@ADDRESS". */
static struct profile_line line_of(const char *frame)
{
    const char *colon = strchr(frame, ':');
    struct profile_function function = {
        .name = profile_add_bytes(profile, frame, strcspn(frame, ":@")),
        .file = profile_add_string(profile, colon ? "src/app.c" : ""),
        .aliases = profile_add_string(profile, strstr(frame, "ldexp") ? "scalbn" : ""),
    };
    return (struct profile_line){profile_add_function(profile, function),
                                 colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0};
}

/* "outer+inner" is an inlined call. */
static uint32_t location_of(char *text)
{
    const char *at = strchr(text, '@'), *outer = strsep(&text, "+");
    struct profile_line lines[] = {line_of(text ? text : outer), line_of(outer)};
    struct profile_mapping mapping = {.path = profile_add_string(profile, at ? "/lib/x.so" : "")};
    return profile_add_location(
        profile, (struct profile_location){at ? strtoul(at + 1, NULL, 16) : 0,
                                           profile_add_mapping(profile, mapping),
                                           profile_add_lines(profile, lines, text ? 2 : 1)});
}

/* Root first, with spaces between. */
static void add_labelled(const char *stack, double weight, struct labels labels)
{
    if (!profile)
        profile = profile_create();
    SCOPED(pointer_free) char *copy = memory_copy_text(stack);
    SCOPED(array_free) uint32_t *locations = NULL;
    for (char *space; (space = strrchr(copy, ' ')); *space = '\0')
        arrput(locations, location_of(space + 1));
    arrput(locations, location_of(copy));
    uint32_t id = profile_add_stack(profile, locations, arrlenu(locations));
    profile_add_sample(profile, (struct profile_sample){id, labels, 1, weight, 0});
}

static void add(const char *stack, double weight)
{
    add_labelled(stack, weight, (struct labels){0});
}

struct ask {
    bool tree, json, no_inline;
    const char *callers, *callees;
    double min;
    size_t depth;
};

/* The report, or else the error. */
static char *report(struct ask ask)
{
    struct error error;
    OWNED(view)
    *view = view_create(profile, &(struct view_options){.no_inline = ask.no_inline}, &error);
    FILE *stream = fopen("out", "w");
    ck_assert(stream && view);
    struct printer printer = {
        stream, view, blocks_of(profile), {.json = ask.json, .min = ask.min}, NULL};
    size_t depth = ask.depth ? ask.depth : SIZE_MAX;
    bool done = true;
    if (ask.callers)
        done = tree_report_write(&printer, CALL_TREE_CALLERS, ask.callers, depth, &error);
    else if (ask.callees)
        done = tree_report_write(&printer, CALL_TREE_CALLEES, ask.callees, depth, &error);
    else if (ask.tree)
        done = tree_report_write(&printer, CALL_TREE_WHOLE, NULL, depth, &error);
    else
        flat_write(&printer);
    fclose(stream);
    return done ? test_read_file("out") : test_format("failed: %s", error.message);
}

static json_t *report_json(struct ask ask)
{
    ask.json = true;
    json_t *json = json_loads(report(ask), 0, NULL);
    ck_assert_ptr_nonnull(json);
    return json;
}

static void assert_fits_the_page(const char *text)
{
    for (char *rest = test_format("%s", text), *line; (line = strsep(&rest, "\n"));)
        ck_assert_msg(utf8_length(line) <= PRINTER_WIDTH, "too wide: %s", line);
}

TEST(flat_sorts_by_self_counts_recursion_once_and_sums_what_it_leaves_out)
{
    add("main walk walk walk", 30);
    add("main walk leaf", 67);
    add("main rare", 2);
    add("main rarer", 1);
    const char *text = report((struct ask){.min = 0.05});
    assert_contains(text, "100 samples\n\n"
                          "  self   total  function\n"
                          " 67.0%   67.0%  leaf\n"
                          " 30.0%   97.0%  walk\n"
                          "     -  100.0%  main\n"
                          "  3.0%          2 more functions under 5%\n");
    assert_contains(text, "No errors are given: the input does not say when");
    json_auto_t *json = report_json((struct ask){0});
    ck_assert_int_eq(dumped_number(json, "samples"), 100);
    ck_assert_int_eq(dumped_number(json, "functions.1.total"), 97);
    ck_assert(json_is_null(json_object_get(dumped_at(json, "functions.1"), "self_error")));
}

TEST(errors_come_from_the_spread_between_blocks)
{
    for (uint32_t block = 1; block <= 4; block++) {
        add_labelled("main:1 work", block % 2 ? 40 : 60, (struct labels){.block = block});
        add_labelled("main:2 read", block % 2 ? 60 : 40,
                     (struct labels){.block = block, .state = STATE_WAITING, .wait = WAIT_PIPE});
    }
    /* The standard error is 0.1 / sqrt(3), and t is 3.18. */
    assert_contains(report((struct ask){0}),
                    " 50.0% ±18.4   50.0% ±18.4  read  100% waiting (pipe)\n");
    json_auto_t *json = report_json((struct ask){.callers = "work"});
    ck_assert_double_eq_tol(json_number_value(dumped_at(json, "nodes.1.total_error")), 73.5, 0.2);
}

TEST(callers_on_different_lines_are_different_rows)
{
    add("main:3 parse:10 log", 60);
    add("main:3 parse:20+note:7 log", 15);
    add("main:3 parse:30 log", 5);
    add("main:4 idle", 20);
    assert_contains(report((struct ask){.callers = "^log$"}),
                    " 80.0%  100.0%  log\n"
                    " 60.0%   75.0%  ├─ parse    app.c:10\n"
                    " 60.0%   75.0%  │  ← main   app.c:3\n"
                    " 15.0%   18.8%  ├─ note     app.c:7, inlined\n"
                    " 15.0%   18.8%  │  ← parse  app.c:20\n"
                    " 15.0%   18.8%  │  ← main   app.c:3\n"
                    "  5.0%    6.2%  └─ parse    app.c:30\n"
                    "  5.0%    6.2%     ← main   app.c:3\n");
    assert_contains(report((struct ask){.callees = "parse", .no_inline = true, .min = 0.1}),
                    " 80.0%       -  parse\n"
                    " 60.0%   60.0%  ├─ log  app.c:10\n"
                    " 15.0%   15.0%  ├─ log  app.c:20\n"
                    "  5.0%          └─ 1 more under 10%\n");
    assert_lacks(report((struct ask){.callers = "log", .depth = 1}), "main");
    assert_contains(report((struct ask){.callers = "note", .no_inline = true}),
                    "leave out --no-inline");
}

TEST(offsets_are_shown_where_they_tell_sites_apart)
{
    add("main@10 parse@a0 log", 3);
    add("main@10 parse@b0 log", 1);
    const char *text = report((struct ask){.callers = "log"});
    assert_contains(text, "parse   x.so+0xa0\n");
    assert_contains(text, "parse   x.so+0xb0\n");
    assert_lacks(text, "0x10");
}

TEST(a_pattern_finds_aliases_and_is_told_what_a_call_may_have_become)
{
    add("main ldexp", 1);
    add("main puts", 1);
    assert_contains(report((struct ask){.callers = "^scalbn$"}), "100.0%  ldexp\n");
    assert_contains(report((struct ask){.callers = "ldxp"}), "nearest: ldexp");
    assert_contains(report((struct ask){.callers = "ldxp"}), "tail call");
    assert_contains(report((struct ask){.callers = "printf"}), "turn printf into puts");
    add("main __printf_chk", 1);
    assert_contains(report((struct ask){.callers = "^printf$"}), "try '^__printf_chk$'");
    const char *text = report((struct ask){.callers = "printf"});
    assert_contains(text, "100.0%  __printf_chk\n");
    assert_contains(text, "into puts, which was sampled too");
    assert_lacks(text, "into __printf_chk");
}

TEST(no_tree_counts_a_sample_twice)
{
    uint64_t seed = 7;
    long with_b = 0;
    for (int i = 0; i < 300; i++) {
        const char *stack = "main:1";
        for (uint64_t depth = random_next(&seed) % 8; depth > 0; depth--) {
            uint64_t choice = random_next(&seed);
            stack = test_format("%s %c:%d", stack, "bcd"[choice % 3], (int)(choice % 2) + 1);
        }
        add(stack, 1);
        with_b += strchr(stack, 'b') != NULL;
    }
    json_auto_t *callers = report_json((struct ask){.callers = "b"});
    ck_assert_int_eq(dumped_number(callers, "nodes.0.total"), with_b);
    json_auto_t *callees = report_json((struct ask){.callees = "b"});
    long self = 0, reach_main = 0;
    for (size_t i = 0; i < dumped_count(callees, "nodes"); i++)
        self += dumped_number(callees, test_format("nodes.%zu.self", i));
    for (size_t i = 0; i < dumped_count(callers, "nodes"); i++)
        if (strcmp(dumped_text(callers, test_format("nodes.%zu.name", i)), "main") == 0)
            reach_main += dumped_number(callers, test_format("nodes.%zu.total", i));
    ck_assert_int_eq(self, with_b);
    ck_assert_int_eq(reach_main, with_b);
}

static char *repeated(const char *part, int times)
{
    char *text = test_keep(memory_allocate((size_t)times + 1, strlen(part))), *end = text;
    for (int i = 0; i < times; i++)
        end = stpcpy(end, part);
    return text;
}

TEST(deep_stacks_and_long_names_stay_on_the_page)
{
    add(test_format("main %sleaf", repeated("self ", 30000)), 1);
    assert_contains(report((struct ask){.tree = true}),
                    "→ self  recursive\n100.0%  100.0%  → leaf");
    add(test_format("main %sleaf", repeated("ping pong ", 15000)), 1);
    for (int i = 1; i < 40; i++)
        add(test_format("main %s%s", repeated("ping pong ", i), repeated("é", 200)), 1);
    assert_fits_the_page(report((struct ask){.tree = true}));
    assert_fits_the_page(report((struct ask){0}));
    json_auto_t *json = report_json((struct ask){.callers = "leaf"});
    ck_assert_uint_eq(dumped_count(json, "nodes"), 1 + 30001 + 2);
}
