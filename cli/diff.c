/* stacktap diff: what changed between two profiles, as a table and a picture. */
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/common/inputs.h"
#include "cli/options/selection_options.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/view_diff.h"
#include "report/diff_report.h"
#include "report/printer.h"

enum { OPTION_MIN = 0x100, OPTION_BEFORE, OPTION_AFTER };

struct request {
    struct inputs inputs;
    const char *picture; /* a path, or NULL */
    bool json;
    double min_percent; /* negative if it was not given */
    bool has_range[2];
    struct store_range ranges[2];
    bool splits_store; /* both ranges are of one directory */
    char *paths[2];    /* borrowed */
    char *names[2];    /* for people */
};

static const struct argp_option options[] = {
    {"output", 'o', "FILE.svg", 0, "Also draw a flame graph coloured by change", 0},
    {"json", FIELD_KEY(request, json), NULL, 0, "Print JSON instead of the table", 0},
    {"min", OPTION_MIN, "PERCENT", 0,
     "Leave out functions under this share in both profiles, unless they changed beyond noise "
     "(default 0.5; with --json, 0)",
     0},
    {"before", OPTION_BEFORE, "FROM..TO", 0,
     "Take this range of a daemon's directory as BEFORE. Each end is written as for --since, or "
     "left out",
     0},
    {"after", OPTION_AFTER, "FROM..TO", 0, "Likewise for AFTER", 0},
    {0},
};

static const char *const range_options[] = {[BEFORE] = "--before", [AFTER] = "--after"};

static void set_range(struct argp_state *state, struct request *request, int side, const char *text)
{
    request->ranges[side] =
        selection_parse_range(state, range_options[side], text, request->inputs.selection.now);
    request->has_range[side] = true;
}

static bool is_same_file(const char *first_path, const char *second_path)
{
    struct stat first, second;
    return stat(first_path, &first) == 0 && stat(second_path, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool ends_by(const struct store_range *range, int64_t time)
{
    return range->until && range->until <= time;
}

static void resolve_sides(struct argp_state *state, struct request *request)
{
    const struct inputs *inputs = &request->inputs;
    const struct store_range *ranges = request->ranges;
    bool has_any = request->has_range[BEFORE] || request->has_range[AFTER];
    bool has_both = request->has_range[BEFORE] && request->has_range[AFTER];
    if (inputs->count != 2 && !(inputs->count == 1 && has_both)) {
        argp_error(state, "name two profiles, BEFORE and AFTER, or a daemon's directory with "
                          "--before and --after");
        return;
    }
    request->paths[BEFORE] = inputs->paths[0];
    request->paths[AFTER] = inputs->paths[inputs->count - 1];
    if (!strcmp(request->paths[BEFORE], "-") && !strcmp(request->paths[AFTER], "-"))
        argp_error(state, "only one profile can come from standard input");
    if (has_any && (inputs->selection.range.since || inputs->selection.range.until))
        argp_error(state, "--before and --after take the place of --since and --until");
    request->splits_store = has_any && is_same_file(request->paths[BEFORE], request->paths[AFTER]);
    if (request->splits_store && !ends_by(&ranges[BEFORE], ranges[AFTER].since) &&
        !ends_by(&ranges[AFTER], ranges[BEFORE].since))
        argp_error(state, "--before and --after overlap; end one by the time the other starts, as "
                          "in --before 2h..1h --after 1h..");
}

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
        return CLI_SET_CHILD_INPUTS(state, &request->inputs);
    case 'o':
        set_picture(state, request, argument);
        return 0;
    case OPTION_MIN:
        request->min_percent = cli_number(state, "--min", argument, 0, 100);
        return 0;
    case OPTION_BEFORE:
    case OPTION_AFTER:
        set_range(state, request, key == OPTION_BEFORE ? BEFORE : AFTER, argument);
        return 0;
    case ARGP_KEY_END:
        resolve_sides(state, request);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {{&inputs_argp, 0, NULL, 1}, {0}};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "BEFORE AFTER\nDIR --before FROM..TO --after FROM..TO",
    .doc = "Compares each function's share of two profiles, and marks the changes that are beyond "
           "noise. Marks need .pb.gz files or a daemon's directory: folded text does not say when "
           "samples were taken.\v"
           "Examples:\n"
           "  stacktap diff before.pb.gz after.pb.gz -o change.svg\n"
           "  stacktap diff --mode cpu --json before.pb.gz after.pb.gz\n"
           "  stacktap diff /var/lib/stacktap --before 2h..1h --after 1h..\n"
           "  stacktap diff good.pb.gz /var/lib/stacktap --after 03:10..03:15",
    .children = children,
};

static bool draw(const struct request *request, const struct view *before, const struct view *after,
                 struct error *error)
{
    OWNED(atomic_file) *file = atomic_file_create(request->picture, 0666, error);
    if (!file)
        return false;
    SCOPED(view_diff_clear) struct view_diff overlay = view_diff_of(before, after);
    SCOPED(pointer_free)
    char *title = memory_format("From %s to %s", request->names[BEFORE], request->names[AFTER]);
    struct flamegraph_options style = flamegraph_defaults;
    style.title = title;
    style.before = overlay.before;
    style.draws_vanished = true;
    flamegraph_write(file->stream, overlay.view, &style);
    return atomic_file_commit(file, error);
}

static bool print(const struct request *request, const struct view *before,
                  const struct view *after, struct error *error)
{
    SCOPED(comparison_clear) struct comparison comparison = comparison_of(before, after);
    double percent = request->min_percent;
    if (percent < 0)
        percent = request->json ? 0 : 100 * PRINTER_DEFAULT_MIN;
    if (request->json)
        diff_report_json(stdout, &comparison, percent / 100);
    else
        diff_report_text(stdout, &comparison, request->names, percent / 100);
    return cli_flush_output(error);
}

static struct selection selection_of(const struct request *request, int side)
{
    struct selection selection = request->inputs.selection;
    /* When a file is compared with a store, the selection applies only to the store. */
    if (!inputs_is_directory(request->paths[side]) && inputs_is_directory(request->paths[!side]))
        selection = (struct selection){0};
    if (request->has_range[side]) {
        selection.range.since = request->ranges[side].since;
        selection.range.until = request->ranges[side].until;
    }
    selection.other_range = request->splits_store ? &request->ranges[!side] : NULL;
    return selection;
}

/* Loads without the patterns. filter_pair() applies those, since it sees both profiles. */
static struct profile *load(struct request *request, int side, struct error *error)
{
    struct inputs one = request->inputs;
    one.paths = &request->paths[side];
    one.count = 1;
    one.selection = selection_of(request, side);
    one.view.thread = one.view.focus = one.view.ignore = NULL;
    struct time_range extent;
    struct profile *profile = inputs_load(&one, &extent, error);
    request->names[side] = extent.windows
                               ? memory_format("%s (%s)", *one.paths,
                                               timestamp_show_period(extent.start, extent.end).text)
                               : memory_copy_text(*one.paths);
    return profile;
}

static bool compare(struct request *request, struct error *error)
{
    OWNED(profile) *first = load(request, BEFORE, error);
    OWNED(profile) *second = first ? load(request, AFTER, error) : NULL;
    if (!second || !filter_pair((struct profile *[]){first, second}, request->names,
                                &request->inputs.view, error))
        return false;
    OWNED(view) *before = view_create(first, &request->inputs.view, error);
    OWNED(view) *after = before ? view_create(second, &request->inputs.view, error) : NULL;
    if (!after)
        return error_wrap(error, "%s", request->names[before ? AFTER : BEFORE]);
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
    free(request.names[BEFORE]);
    free(request.names[AFTER]);
    return is_done ? EXIT_DONE : cli_fail(&error);
}
