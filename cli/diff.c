/* stacktap diff: what changed between two profiles or two sets of runs, as a table and a picture.
 */
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/common/inputs.h"
#include "cli/options/selection_options.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/time_order.h"
#include "profile/view_diff.h"
#include "report/diff_report.h"
#include "report/printer.h"

enum { OPTION_MIN = 0x100, OPTION_BEFORE, OPTION_AFTER, OPTION_VERSUS };

struct request {
    struct inputs inputs;
    const char *picture; /* a path, or NULL */
    bool json;
    double min_percent; /* negative if it was not given */
    bool has_range[2];
    struct time_cut ranges[2];
    bool has_versus;
    char **paths;       /* array of borrowed paths: BEFORE's, and then AFTER's */
    size_t first_after; /* a position in that */
    bool splits_input;  /* both ranges are of one recording or directory */
};

/* What was read. Each is an array, in the order of the request's paths. */
struct runs {
    char **names; /* for people */
    struct profile **profiles;
    struct view **views;
};

static void runs_clear(struct runs *runs)
{
    array_each(view, runs->views)
        view_destroy(*view);
    array_each(profile, runs->profiles)
        profile_destroy(*profile);
    arrfree(runs->views);
    arrfree(runs->profiles);
    array_free_texts(&runs->names);
}

static const struct argp_option options[] = {
    {"versus", OPTION_VERSUS, NULL, 0,
     "The inputs before this are separate runs of BEFORE, and the rest of AFTER. Changes are then "
     "tested against the spread between runs; give 5 a side",
     0},
    {"output", 'o', "FILE.svg", 0, "Also draw a flame graph coloured by change", 0},
    {"json", FIELD_KEY(request, json), NULL, 0, "Print JSON instead of the table", 0},
    {"min", OPTION_MIN, "PERCENT", 0,
     "Leave out functions under this share in both profiles, unless they changed beyond noise "
     "(default 0.5; with --json, 0)",
     0},
    {"before", OPTION_BEFORE, "FROM..TO", 0,
     "Take this range of a recording or a daemon's directory as BEFORE. Each end is written as for "
     "--since, or "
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

/* Ends of different kinds pass, and check_parts() looks at them again. */
static bool ends_by(const struct time_cut *range, const struct moment *start)
{
    return range->until.kind != MOMENT_OPEN && start->kind != MOMENT_OPEN &&
           (range->until.kind != start->kind || range->until.time <= start->time);
}

#define OVERLAP_MESSAGE                                                                          \
    "--before and --after overlap; end one by the time the other starts, as in --before 2h..1h " \
    "--after 1h.."

static int side_of(const struct request *request, size_t run)
{
    return run < request->first_after ? BEFORE : AFTER;
}

/* A run that counted twice would make the spread look smaller than it is. */
static void check_repeats(struct argp_state *state, struct request *request)
{
    char **paths = request->paths;
    for (size_t second = 1; second < arrlenu(paths); second++) {
        for (size_t first = 0; first < second; first++) {
            if (!strcmp(paths[first], "-") && !strcmp(paths[second], "-"))
                argp_error(state, "only one profile can come from standard input");
            if (!is_same_file(paths[first], paths[second]))
                continue;
            if (side_of(request, first) == side_of(request, second))
                argp_error(state, "%s is named twice on one side; give separate runs",
                           paths[second]);
            request->splits_input = request->has_range[BEFORE] || request->has_range[AFTER];
        }
    }
}

static void resolve_sides(struct argp_state *state, struct request *request)
{
    const struct time_cut *ranges = request->ranges;
    bool has_any = request->has_range[BEFORE] || request->has_range[AFTER];
    bool has_both = request->has_range[BEFORE] && request->has_range[AFTER];
    if (!request->has_versus && arrlenu(request->paths) == 1 && has_both) {
        char *only = request->paths[0];
        arrput(request->paths, only);
    }
    if (!request->has_versus && arrlenu(request->paths) != 2)
        argp_error(state, "name two profiles, BEFORE and AFTER; or several runs on each side of "
                          "--versus; or one input with --before and --after");
    if (!request->first_after || request->first_after == arrlenu(request->paths))
        argp_error(state, "--versus needs profiles on both sides: BEFORE... --versus AFTER...");
    if (has_any && time_cut_is_given(&request->inputs.selection.times))
        argp_error(state, "--before and --after take the place of --since and --until");
    check_repeats(state, request);
    if (request->splits_input && !ends_by(&ranges[BEFORE], &ranges[AFTER].since) &&
        !ends_by(&ranges[AFTER], &ranges[BEFORE].since))
        argp_error(state, OVERLAP_MESSAGE);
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
    case OPTION_VERSUS:
        if (request->has_versus)
            argp_error(state, "--versus was given twice; there are two sides");
        request->has_versus = true;
        request->first_after = arrlenu(request->paths);
        return 0;
    case ARGP_KEY_ARG:
        arrput(request->paths, argument);
        request->inputs.count++;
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
    .args_doc =
        "BEFORE AFTER\nBEFORE... --versus AFTER...\nINPUT --before FROM..TO --after FROM..TO",
    .doc = "Compares each function's share of two profiles, and marks the changes that are beyond "
           "noise. Two runs of one program can differ by more than that, so to judge a change to "
           "the code, record several runs a side and use --versus. With one a side, marks need "
           ".pb.gz files or "
           "a daemon's directory: folded text does not say when samples were taken.\v"
           "Examples:\n"
           "  stacktap diff before.pb.gz after.pb.gz -o change.svg\n"
           "  stacktap diff before-*.pb.gz --versus after-*.pb.gz\n"
           "  stacktap diff app.pb.gz --before ..+2s --after +2s..+4s\n"
           "  stacktap diff --mode cpu --json before.pb.gz after.pb.gz\n"
           "  stacktap diff /var/lib/stacktap --before 2h..1h --after 1h..\n"
           "  stacktap diff good.pb.gz /var/lib/stacktap --after 03:10..03:15",
    .children = children,
};

static bool draw(const char *path, const struct view_runs sides[2], char *const names[2],
                 struct error *error)
{
    OWNED(atomic_file) *file = atomic_file_create(path, 0666, error);
    if (!file)
        return false;
    flamegraph_write_diff(file->stream, sides, names, flamegraph_defaults);
    return atomic_file_commit(file, error);
}

static bool print(const struct request *request, const struct view_runs sides[2],
                  char *const names[2], struct error *error)
{
    SCOPED(comparison_clear)
    struct comparison comparison = comparison_of_runs(sides[BEFORE], sides[AFTER]);
    double percent = request->min_percent;
    if (percent < 0)
        percent = request->json ? 0 : 100 * PRINTER_DEFAULT_MIN;
    if (request->json)
        diff_report_json(stdout, &comparison, percent / 100);
    else
        diff_report_text(stdout, &comparison, names, percent / 100);
    return cli_flush_output(error);
}

static bool has_directory(const struct request *request)
{
    array_each(path, request->paths)
        if (inputs_is_directory(*path))
            return true;
    return false;
}

static struct selection selection_of(const struct request *request, size_t run)
{
    int side = side_of(request, run);
    struct selection selection = request->inputs.selection;
    /* When a file is compared with a store, the selection applies only to the store. */
    if (!inputs_is_directory(request->paths[run]) && has_directory(request))
        selection = (struct selection){0};
    if (request->has_range[side])
        selection.times = request->ranges[side];
    selection.other_times = request->splits_input ? &request->ranges[!side] : NULL;
    return selection;
}

/* Loads without the filters. filter_compared() applies those, since it sees all the profiles. */
static bool load(const struct request *request, size_t run, struct runs *runs, struct error *error)
{
    struct inputs one = request->inputs;
    one.paths = &request->paths[run];
    one.count = 1;
    one.selection = selection_of(request, run);
    one.view.thread = NULL;
    struct time_range extent;
    struct profile *profile = inputs_read(&one, &extent, error);
    if (!profile)
        return false;
    char *name = memory_copy_text(*one.paths);
    if (extent.windows) {
        memory_append(&name, " (%s)", timestamp_show_period(extent.start, extent.end).text);
    } else if (time_cut_is_given(&one.selection.times)) {
        int64_t origin = profile->timeline.origin;
        SCOPED(pointer_free) char *part = time_cut_show_offsets(origin, origin + profile->duration);
        memory_append(&name, " (%s)", part);
    }
    arrput(runs->names, name);
    arrput(runs->profiles, profile);
    return true;
}

/* Bare counts may be either, as when page faults were saved as folded text. */
static bool check_events(const struct runs *runs, struct error *error)
{
    const char *of_faults = NULL, *of_time = NULL;
    for (size_t i = 0; i < arrlenu(runs->profiles); i++) {
        if (runs->profiles[i]->event == EVENT_FAULTS)
            of_faults = runs->names[i];
        else if (runs->profiles[i]->period)
            of_time = runs->names[i];
    }
    return !of_faults || !of_time ||
           error_set(error,
                     "cannot compare page faults (%s) with time (%s); record both sides with "
                     "--event faults, or neither",
                     of_faults, of_time);
}

static bool has_plain_counts(const struct profile *profile)
{
    return !profile->period && !profile->unit.kind && profile->event == EVENT_TIME;
}

/* Gives all the runs one unit, if any has one of its own. Plain counts may be of that unit, as when
 * the other side was saved as folded text. */
static bool settle_units(const struct runs *runs, struct error *error)
{
    size_t count = arrlenu(runs->profiles), model = count;
    int64_t period = 0;
    for (size_t i = count; i-- > 0;) {
        model = runs->profiles[i]->unit.kind ? i : model;
        period = runs->profiles[i]->period ?: period;
    }
    for (size_t i = 0; model < count && i < count; i++) {
        struct profile *profile = runs->profiles[i];
        struct unit_text unit = profile_describe_unit(runs->profiles[model]);
        if (has_plain_counts(profile)) {
            warner_say(&cli_warner,
                       "%s has plain counts, which are taken as %s, the unit of %s; if they are "
                       "not, only the shares compare",
                       runs->names[i], unit.text, runs->names[model]);
            profile->unit = runs->profiles[model]->unit;
        } else if (!profile_units_agree(profile, runs->profiles[model])) {
            return error_set(error,
                             "cannot compare %s (%s) with %s (%s); give profiles of one kind, or "
                             "choose a sample type that both have with --event",
                             unit.text, runs->names[model], profile_describe_unit(profile).text,
                             runs->names[i]);
        }
    }
    array_each(profile, runs->profiles)
        if (period && (*profile)->unit.kind)
            profile_adopt_period(*profile, period);
    return true;
}

static bool overlap(const struct profile *first, const struct profile *second)
{
    int64_t gap = second->timeline.origin - first->timeline.origin;
    return time_order_is_kept(first) && gap < first->duration && -gap < second->duration;
}

/* Whether two parts of one recording are apart, now that its start is known. */
static bool check_parts(const struct request *request, const struct runs *runs, struct error *error)
{
    for (size_t second = 1; request->splits_input && second < arrlenu(runs->profiles); second++)
        for (size_t first = 0; first < second; first++)
            if (is_same_file(request->paths[first], request->paths[second]) &&
                overlap(runs->profiles[first], runs->profiles[second]))
                return error_set(error, OVERLAP_MESSAGE);
    return true;
}

static bool read_runs(const struct request *request, struct runs *runs, struct error *error)
{
    for (size_t i = 0; i < arrlenu(request->paths); i++)
        if (!load(request, i, runs, error))
            return false;
    size_t count = arrlenu(runs->profiles);
    if (!check_events(runs, error) || !settle_units(runs, error) ||
        !check_parts(request, runs, error) ||
        !filter_compared(runs->profiles, runs->names, count, &request->inputs.view, error))
        return false;
    struct view_options shown = request->inputs.view;
    shown.compared = runs->profiles;
    for (size_t i = 0; i < count; i++) {
        struct view *view = view_create(runs->profiles[i], &shown, error);
        if (!view)
            return error_wrap(error, "%s", runs->names[i]);
        arrput(runs->views, view);
    }
    return true;
}

static char *name_side(const struct request *request, const struct runs *runs, int side)
{
    const char *first = NULL;
    size_t count = 0;
    array_each(name, runs->names)
        if (side_of(request, (size_t)(name - runs->names)) == side && count++ == 0)
            first = *name;
    return count > 1 ? memory_format("%s and %zu more", first, count - 1) : memory_copy_text(first);
}

static bool compare(const struct request *request, struct error *error)
{
    SCOPED(runs_clear) struct runs runs = {0};
    if (!read_runs(request, &runs, error))
        return false;
    const struct view *const *views = (const struct view *const *)runs.views;
    size_t split = request->first_after;
    const struct view_runs sides[] = {{views, split}, {views + split, arrlenu(runs.views) - split}};
    SCOPED(pointer_free) char *before = name_side(request, &runs, BEFORE);
    SCOPED(pointer_free) char *after = name_side(request, &runs, AFTER);
    char *const names[] = {before, after};
    return (!request->picture || draw(request->picture, sides, names, error)) &&
           print(request, sides, names, error);
}

int diff_command(int argc, char **argv)
{
    struct request request = {.min_percent = -1, .first_after = 1};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &request);
    struct error error;
    bool is_done = compare(&request, &error);
    inputs_clear(&request.inputs);
    arrfree(request.paths);
    return is_done ? EXIT_DONE : cli_fail(&error);
}
