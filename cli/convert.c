/* stacktap convert and stacktap flamegraph: saved profiles in, files out. */
#include "base/array.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "cli/outputs.h"

struct request {
    struct inputs inputs;
    struct outputs outputs;
    const char *usual_format; /* for standard output where there is no -o; NULL if one is needed */
};

static void request_clear(struct request *request)
{
    inputs_clear(&request->inputs);
    outputs_clear(&request->outputs);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct request *request = state->input;
    struct outputs *outputs = &request->outputs;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = outputs;
        state->child_inputs[1] = &request->inputs;
        return 0;
    case ARGP_KEY_END:
        if (outputs->files)
            return 0;
        if (!request->usual_format)
            argp_error(state, "name the file to write with -o; -o - is standard output");
        outputs_add(outputs, "-");
        outputs->files[0].format =
            outputs->chosen ? outputs->chosen : format_named(request->usual_format);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&outputs_argp, 0, "Output:", 1},
    {&inputs_argp, 0, NULL, 2},
    {0},
};

static bool convert(const struct request *request, struct error *error)
{
    if (!outputs_check(&request->outputs, error))
        return false;
    OWNED(profile) *profile = inputs_load(&request->inputs, error);
    OWNED(view) *view = profile ? view_create(profile, &request->inputs.view, error) : NULL;
    if (!view)
        return false;
    array_each(output, request->outputs.files)
        if (!output_write(output, view, error))
            return false;
    return true;
}

static int run(const struct argp *parser, const char *usual_format, int argc, char **argv)
{
    SCOPED(request_clear) struct request request = {.usual_format = usual_format};
    argp_parse(parser, argc, argv, 0, NULL, &request);
    struct error error;
    return convert(&request, &error) ? EXIT_DONE : cli_fail(&error);
}

int convert_command(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse_option,
        .args_doc = "INPUT... -o FILE",
        .doc = "Merges and filters saved profiles, and writes them in any format. An INPUT is a "
               "pprof, gperftools or folded file, or - for standard input.\v"
               "Examples:\n"
               "  stacktap convert app.pb.gz --mode cpu -o cpu.folded\n"
               "  stacktap convert monday.pb.gz tuesday.pb.gz -o both.pb.gz\n"
               "  stacktap convert app.pb.gz --debug-dir ./debug -o named.pb.gz",
        .children = children,
    };
    return run(&parser, NULL, argc, argv);
}

int flamegraph_command(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse_option,
        .args_doc = "[INPUT...]",
        .doc = "Draws pprof, gperftools or folded files as an SVG flame graph. Several inputs are "
               "merged; with none, or -, standard input is read. Without -o the SVG goes to "
               "standard output.\v"
               "Examples:\n"
               "  stacktap flamegraph app.pb.gz -o app.svg\n"
               "  stacktap flamegraph --focus '^parse' a.folded b.folded.gz > parse.svg",
        .children = children,
    };
    return run(&parser, "svg", argc, argv);
}
