/* stacktap report: saved stacks in, a table or a tree of shares out. */
#include "base/array.h"
#include "cli/annotate_options.h"
#include "cli/cli.h"
#include "cli/debug_options.h"
#include "cli/inputs.h"
#include "cli/view_options.h"
#include "profile/filter.h"
#include "report/flat.h"

enum { OPTION_MIN = 0x600, OPTION_JSON };

struct request {
    char **inputs;
    size_t input_count;
    struct view_options view;
    struct sheet_options sheet;
    struct annotate_options annotate;
    struct debug_search debug;
};

static void request_clear(struct request *request)
{
    arrfree(request->annotate.source_directories);
    debug_options_clear(&request->debug);
}

static const struct argp_option options[] = {
    {0, 0, 0, 0, "Report:", 1},
    {"min", OPTION_MIN, "PERCENT", 0,
     "Sum up the rows under this share of all samples (default: 0.5% of what is reported; with "
     "--json, 0)",
     0},
    {"json", OPTION_JSON, 0, 0, "Write JSON", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->view;
        state->child_inputs[1] = &request->annotate;
        state->child_inputs[2] = &request->debug;
        return 0;
    case OPTION_MIN:
        request->sheet.min = cli_number(state, "--min", argument, 0, 100) / 100;
        return 0;
    case OPTION_JSON:
        request->sheet.json = true;
        return 0;
    case ARGP_KEY_ARGS:
        request->inputs = state->argv + state->next;
        request->input_count = (size_t)(state->argc - state->next);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&view_options_argp, 0, "View:", 2},
    {&annotate_options_argp, 0, NULL, 1},
    {&debug_options_argp, 0, NULL, 3},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "INPUT...",
    .doc = "Lists the functions of saved profiles, each with its own share of the samples, its "
           "share with all that it calls, and the 95% error of both.\v"
           "Examples:\n"
           "  stacktap report app.pb.gz",
    .children = children,
};

static bool report(const struct request *request, struct error *error)
{
    OWNED(profile) *profile = inputs_read(request->inputs, request->input_count, error);
    if (!profile || !profile_filter(profile, &request->view, error))
        return false;
    OWNED(view) *view = view_create(profile, &request->view, error);
    if (!view)
        return false;
    struct sheet sheet = {stdout, view, blocks_of(profile), request->sheet};
    if (request->annotate.pattern)
        return annotate_write(&sheet, &request->annotate, &request->debug, error) &&
               cli_flush_output(error);
    flat_write(&sheet);
    return cli_flush_output(error);
}

int report_command(int argc, char **argv)
{
    SCOPED(request_clear)
    struct request request = {.sheet = {.colour = cli_wants_colour(STDOUT_FILENO), .min = -1}};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct error error;
    return report(&request, &error) ? EXIT_DONE : cli_fail(&error);
}
