/* stacktap report: saved stacks in, a table or a tree of shares out. */
#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/common/inputs.h"
#include "cli/options/annotate_options.h"
#include "report/flat.h"
#include "report/slow/diagnosis_text.h"
#include "report/slow/locks_report.h"
#include "report/slow/timeline_report.h"
#include "report/tree_report.h"

enum { OPTION_MIN = 0x600, OPTION_TREE, OPTION_CALLERS, OPTION_CALLEES, OPTION_DEPTH };
enum { MOST_DEPTH = 1000000 };

struct request {
    struct inputs inputs;
    struct printer_options printer;
    bool wants_tree, wants_locks, wants_timeline;
    enum call_tree_kind tree;
    const char *pattern; /* of --callers or --callees */
    size_t depth;        /* SIZE_MAX if not given */
    struct annotate_options annotate;
    char *input; /* the words that chose the samples, for the commands that findings suggest */
};

static void request_clear(struct request *request)
{
    arrfree(request->annotate.source_directories);
    inputs_clear(&request->inputs);
    free(request->input);
}

static const struct argp_option options[] = {
    {0, 0, 0, 0, "Report:", 1},
    {"tree", OPTION_TREE, 0, 0, "Show all calls as a tree", 0},
    {"callers", OPTION_CALLERS, "RE", 0, "Show who calls the matching functions, and from where",
     0},
    {"callees", OPTION_CALLEES, "RE", 0, "Show what the matching functions call, and from where",
     0},
    {"locks", FIELD_KEY(request, wants_locks), 0, 0,
     "Show the locks that threads waited for, and what their holders were doing", 0},
    {"timeline", FIELD_KEY(request, wants_timeline), 0, 0,
     "Draw the threads' states over time, and list the episodes", 0},
    {"depth", OPTION_DEPTH, "N", 0, "End a tree N calls from its first row", 0},
    {"min", OPTION_MIN, "PERCENT", 0,
     "Sum up the rows under this share of all samples (default: 0.5% of what is reported; with "
     "--json, 0)",
     0},
    {"json", FIELD_KEY(request, printer.json), 0, 0, "Write JSON", 0},
    {0},
};

static void choose_tree(struct argp_state *state, int key, const char *text)
{
    struct request *request = state->input;
    if (request->wants_tree)
        argp_error(state, "ask for one report at a time; 'a|b' matches two functions");
    request->wants_tree = true;
    request->tree = key == OPTION_TREE      ? CALL_TREE_WHOLE
                    : key == OPTION_CALLERS ? CALL_TREE_CALLERS
                                            : CALL_TREE_CALLEES;
    request->pattern = text;
    if (text)
        cli_check_pattern(state, NULL, text);
}

static size_t parse_depth(struct argp_state *state, const char *text)
{
    double number = cli_number(state, "--depth", text, 0, MOST_DEPTH);
    size_t depth = (size_t)number;
    if ((double)depth != number)
        argp_error(state, "--depth takes a whole number, not '%s'", text);
    return depth;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &request->inputs, &request->annotate);
    case OPTION_TREE:
    case OPTION_CALLERS:
    case OPTION_CALLEES:
        choose_tree(state, key, argument);
        return 0;
    case OPTION_DEPTH:
        request->depth = parse_depth(state, argument);
        return 0;
    case OPTION_MIN:
        request->printer.min = cli_number(state, "--min", argument, 0, 100) / 100;
        return 0;
    case ARGP_KEY_END:
        if (request->wants_tree + request->wants_locks + request->wants_timeline +
                !!request->annotate.pattern >
            1)
            argp_error(state,
                       "ask for one report at a time: --annotate, --locks, --timeline or a tree");
        if (request->depth != SIZE_MAX && !request->wants_tree)
            argp_error(state, "--depth needs --tree, --callers or --callees");
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&inputs_argp, 0, NULL, 2},
    {&annotate_options_argp, 0, NULL, 1},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "INPUT...",
    .doc = "Says why the process of saved profiles or a daemon's directory was slow, if it can. "
           "Then lists the functions, each with its own share "
           "of the samples, its "
           "share with all that it calls, and the 95% error of both.\v"
           "Examples:\n"
           "  stacktap report app.pb.gz\n"
           "  stacktap report app.pb.gz --locks\n"
           "  stacktap report app.pb.gz --callers printf --depth 1\n"
           "  stacktap report app.pb.gz --annotate checksum --asm\n"
           "  stacktap report app.pb.gz --tree --mode wait --min 2\n"
           "  stacktap report /var/lib/stacktap --since 03:10 --until 03:15",
    .children = children,
};

static bool write_report(const struct request *request, const struct printer *printer,
                         struct error *error)
{
    if (request->annotate.pattern)
        return annotate_write(printer, &request->annotate, &request->inputs.debug, error);
    if (request->wants_tree)
        return tree_report_write(printer, request->tree, request->pattern, request->depth, error);
    if (request->wants_locks)
        return locks_report_write(printer, error);
    if (request->wants_timeline)
        return timeline_report_write(printer, error);
    if (!printer->options.json)
        diagnosis_text_write(printer->stream, printer->findings, printer->options.colour);
    flat_write(printer);
    return true;
}

static bool report(const struct request *request, struct error *error)
{
    OWNED(profile) *profile = inputs_read(&request->inputs, &(struct time_range){0}, error);
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    if (!profile ||
        !diagnosis_filter(profile, &request->inputs.view, request->input, &findings, error))
        return false;
    OWNED(view) *view = view_create(profile, &request->inputs.view, error);
    if (!view)
        return false;
    struct printer printer = {stdout, view, blocks_of(profile), request->printer, findings};
    return write_report(request, &printer, error) && cli_flush_output(error);
}

static void append_option(char **words, const char *option, const char *value)
{
    if (!value)
        return;
    diagnosis_text_append_word(words, option);
    diagnosis_text_append_word(words, value);
}

/* A time ago would be another by the next command. */
static void append_moment(char **words, const char *option, const struct moment *moment)
{
    /* A tiny number would get an exponent, which @ does not take. */
    int64_t time = moment->kind == MOMENT_CLOCK && moment->time < MILLISECOND ? 0 : moment->time;
    SCOPED(pointer_free)
    char *exact = memory_format(moment->kind == MOMENT_OFFSET ? "+%.13gs" : "@%.13g",
                                (double)time / (double)SECOND);
    if (moment->kind != MOMENT_OPEN)
        append_option(words, option, *moment->time_of_day ? moment->time_of_day : exact);
}

static char *describe_input(const struct inputs *inputs)
{
    char *words = inputs->count ? NULL : memory_copy_text("-");
    for (size_t i = 0; i < inputs->count; i++)
        diagnosis_text_append_word(&words, inputs->paths[i]);
    append_option(&words, "--process", inputs->selection.process);
    append_moment(&words, "--since", &inputs->selection.times.since);
    append_moment(&words, "--until", &inputs->selection.times.until);
    return words;
}

int report_command(int argc, char **argv)
{
    SCOPED(request_clear)
    struct request request = {.printer = {.colour = cli_wants_colour(STDOUT_FILENO), .min = -1},
                              .depth = SIZE_MAX};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    request.input = describe_input(&request.inputs);
    struct error error;
    return report(&request, &error) ? EXIT_DONE : cli_fail(&error);
}
