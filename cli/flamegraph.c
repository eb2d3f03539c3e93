/* stacktap flamegraph: saved stacks in, an SVG out. */
#include "base/array.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "profile/filter.h"

struct request {
    char **inputs;
    size_t input_count;
    struct outputs outputs;
    struct view_options view;
};

static void request_clear(struct request *request)
{
    outputs_clear(&request->outputs);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->outputs;
        state->child_inputs[1] = &request->view;
        return 0;
    case ARGP_KEY_ARGS:
        request->inputs = state->argv + state->next;
        request->input_count = (size_t)(state->argc - state->next);
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (isatty(STDIN_FILENO))
            argp_error(state, "name a file of folded stacks, or pipe one in");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&outputs_argp, 0, "Output:", 1},
    {&view_options_argp, 0, "View:", 2},
    {0},
};

static const struct argp parser = {
    .parser = parse_option,
    .args_doc = "[INPUT...]",
    .doc =
        "Draws folded stacks, plain or gzipped, as an SVG flame graph. Several inputs are merged; "
        "with none, or -, standard input is read. Without -o the SVG goes to standard output.\v"
        "Examples:\n"
        "  stacktap flamegraph app.folded -o app.svg\n"
        "  stacktap flamegraph --focus '^parse' a.folded b.folded.gz > parse.svg",
    .children = children,
};

static bool draw(const struct request *request, struct error *error)
{
    if (!outputs_check(&request->outputs, error))
        return false;
    OWNED(profile) *profile = inputs_read(request->inputs, request->input_count, error);
    if (!profile || !profile_filter(profile, &request->view, error))
        return false;
    OWNED(view) *view = view_create(profile, &request->view, error);
    if (!view)
        return false;
    array_each(output, request->outputs.files)
        if (!output_write(output, view, error))
            return false;
    return true;
}

int flamegraph_command(int argc, char **argv)
{
    SCOPED(request_clear) struct request request = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct outputs *outputs = &request.outputs;
    if (!outputs->files) {
        outputs_add(outputs, "-");
        outputs->files[0].format = outputs->chosen ? outputs->chosen : format_named("svg");
    }
    struct error error;
    return draw(&request, &error) ? EXIT_DONE : cli_fail(&error);
}
