/* stacktap diff: what changed between two profiles, as a table and a picture. */
#include <string.h>

#include "base/atomic_file.h"
#include "base/memory.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter_pair.h"
#include "profile/overlay.h"
#include "report/diff_report.h"
#include "report/sheet.h"

enum { OPTION_JSON = 0x100, OPTION_MIN };

struct request {
    struct inputs inputs;
    const char *picture; /* a path, or NULL */
    bool json;
    double min_percent; /* negative if it was not given */
};

static void set_picture(struct argp_state *state, struct request *request, const char *path)
{
    const char *ending = strrchr(path, '.');
    if (!ending || strcasecmp(ending, ".svg") != 0)
        argp_error(state, "-o takes a name that ends in .svg; the table goes to standard output");
    if (request->picture)
        argp_error(state, "-o was given twice; there is one picture");
    request->picture = path;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->inputs;
        return 0;
    case 'o':
        set_picture(state, request, argument);
        return 0;
    case OPTION_JSON:
        request->json = true;
        return 0;
    case OPTION_MIN:
        request->min_percent = cli_number(state, "--min", argument, 0, 100);
        return 0;
    case ARGP_KEY_END:
        if (request->inputs.count != 2)
            argp_error(state, "name two profiles, BEFORE and AFTER");
        else if (!strcmp(request->inputs.paths[BEFORE], "-") &&
                 !strcmp(request->inputs.paths[AFTER], "-"))
            argp_error(state, "only one profile can come from standard input");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"output", 'o', "FILE.svg", 0, "Also draw a flame graph coloured by change", 0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON instead of the table", 0},
    {"min", OPTION_MIN, "PERCENT", 0,
     "Leave out functions under this share in both profiles, unless they changed beyond noise "
     "(default 0.5; with --json, 0)",
     0},
    {0},
};

static const struct argp_child children[] = {{&inputs_argp, 0, NULL, 1}, {0}};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "BEFORE AFTER",
    .doc = "Compares each function's share of two profiles, and marks the changes that are beyond "
           "noise. Marks need .pb.gz files: folded text does not say when samples were taken.\v"
           "Examples:\n"
           "  stacktap diff before.pb.gz after.pb.gz -o change.svg\n"
           "  stacktap diff --mode cpu --json before.pb.gz after.pb.gz",
    .children = children,
};

static bool draw(const struct request *request, const struct view *before, const struct view *after,
                 struct error *error)
{
    OWNED(atomic_file) *file = atomic_file_create(request->picture, 0666, error);
    if (!file)
        return false;
    SCOPED(overlay_clear) struct overlay overlay = overlay_of(before, after);
    SCOPED(pointer_free)
    char *title =
        memory_format("From %s to %s", request->inputs.paths[BEFORE], request->inputs.paths[AFTER]);
    struct flamegraph_options style = flamegraph_defaults;
    style.title = title;
    style.before = overlay.before;
    style.draws_vanished = true;
    flamegraph_write(atomic_file_stream(file), overlay.view, &style);
    return atomic_file_commit(file, error);
}

static bool print(const struct request *request, const struct view *before,
                  const struct view *after, struct error *error)
{
    SCOPED(comparison_clear) struct comparison comparison = comparison_of(before, after);
    double percent = request->min_percent;
    if (percent < 0)
        percent = request->json ? 0 : 100 * SHEET_USUAL_MIN;
    if (request->json)
        diff_report_json(stdout, &comparison, percent / 100);
    else
        diff_report_text(stdout, &comparison, request->inputs.paths, percent / 100);
    return cli_flush_output(error);
}

/* Patterns wait for filter_pair(), which sees both profiles. */
static struct profile *load(const struct request *request, int side, struct error *error)
{
    struct inputs one = request->inputs;
    one.paths += side;
    one.count = 1;
    one.view.thread = one.view.focus = one.view.ignore = NULL;
    return inputs_load(&one, error);
}

static bool compare(const struct request *request, struct error *error)
{
    OWNED(profile) *first = load(request, BEFORE, error);
    OWNED(profile) *second = first ? load(request, AFTER, error) : NULL;
    if (!second || !filter_pair((struct profile *[]){first, second}, request->inputs.paths,
                                &request->inputs.view, error))
        return false;
    OWNED(view) *before = view_create(first, &request->inputs.view, error);
    OWNED(view) *after = before ? view_create(second, &request->inputs.view, error) : NULL;
    if (!after)
        return error_wrap(error, "%s", request->inputs.paths[before ? AFTER : BEFORE]);
    return (!request->picture || draw(request, before, after, error)) &&
           print(request, before, after, error);
}

int diff_command(int argc, char **argv)
{
    struct request request = {.min_percent = -1};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct error error;
    bool is_done = compare(&request, &error);
    inputs_clear(&request.inputs);
    return is_done ? EXIT_DONE : cli_fail(&error);
}
