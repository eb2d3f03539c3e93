/* stacktap convert and stacktap flamegraph: saved profiles in, files out. */
#include "base/array.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/common/inputs.h"
#include "cli/common/outputs.h"
#include "cli/options/graph_options.h"
#include "profile/filter.h"
#include "report/slow/insights.h"

struct request {
    struct inputs inputs;
    struct outputs outputs;
    bool draws; /* the command is flamegraph */
    struct graph_options graph;
    char *when;
};

static void request_clear(struct request *request)
{
    inputs_clear(&request->inputs);
    outputs_clear(&request->outputs);
    insights_clear(&request->graph.style.insights);
    graph_options_clear(&request->graph);
    free(request->when);
}

/* Of the output formats, only SVG can show two counts a line, or the order of lines. */
static void resolve_drawing(struct argp_state *state, struct request *request)
{
    struct outputs *outputs = &request->outputs;
    if (!outputs->files) {
        outputs_add(outputs, "-");
        outputs->files[0].format = outputs->chosen ? outputs->chosen : format_named("svg");
    }
    bool only_draws = true;
    array_each(output, outputs->files)
        only_draws &= output->format == format_named("svg");
    if (request->graph.style.flamechart && !only_draws)
        argp_error(state, "--flamechart draws an SVG; other formats keep no order");
    request->inputs.folded.takes_two_counts = only_draws;
    request->inputs.folded.keeps_order = request->graph.style.flamechart;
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
        if (request->draws)
            state->child_inputs[2] = &request->graph;
        else
            request->graph.style = flamegraph_defaults;
        return 0;
    case ARGP_KEY_END:
        if (request->draws)
            resolve_drawing(state, request);
        else if (!outputs->files)
            argp_error(state, "name the file to write with -o; -o - is standard output");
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

static const struct argp_child drawing_children[] = {
    {&outputs_argp, 0, "Output:", 1},
    {&inputs_argp, 0, NULL, 2},
    {&graph_options_argp, 0, "Picture (the flags of flamegraph.pl):", 3},
    {0},
};

/* Takes the heading's time range from the windows: a store may have gaps, so the profile's start
 * and duration don't give its end. */
static void add_extent(struct request *request, const struct time_range *extent)
{
    int32_t pid = request->inputs.selection.pid;
    request->when =
        memory_format("%s · %zu window%s", timestamp_show_period(extent->start, extent->end).text,
                      extent->windows, text_plural((long long)extent->windows));
    if (pid)
        memory_append(&request->when, " of process %d", pid);
    request->graph.style.when = request->when;
}

/* A picture also shows what was found. */
static bool filter(struct request *request, struct profile *profile, struct error *error)
{
    if (!outputs_find(&request->outputs, "svg"))
        return profile_filter(profile, &request->inputs.view, error);
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    return insights_filter(profile, &request->inputs.view, NULL, &findings,
                           &request->graph.style.insights, error);
}

static bool convert(struct request *request, struct error *error)
{
    if (!outputs_check(&request->outputs, error))
        return false;
    const struct output *pprof = outputs_find(&request->outputs, "pprof");
    request->inputs.selection.has_one_block = !pprof; /* no other format keeps blocks */
    struct time_range extent;
    OWNED(profile) *profile = inputs_read(&request->inputs, &extent, error);
    if (!profile || !filter(request, profile, error) ||
        !outputs_check_order(&request->outputs, profile, error))
        return false;
    if (!outputs_check_readable(&request->outputs, profile, error))
        return error_wrap(error, "wrote nothing; merge less, or choose another format");
    OWNED(view) *view = view_create(profile, &request->inputs.view, error);
    if (!view || (request->draws && !graph_options_finish(&request->graph, view, error)))
        return false;
    if (extent.windows)
        add_extent(request, &extent);
    array_each(output, request->outputs.files) {
        output->style = &request->graph.style;
        if (!output_write(output, view, error))
            return false;
    }
    return true;
}

static int run(const struct argp *parser, bool draws, int argc, char **argv)
{
    SCOPED(request_clear) struct request request = {.draws = draws};
    /* flamegraph.pl also takes its long flags after a single dash. */
    argp_parse(parser, argc, argv, draws ? ARGP_LONG_ONLY : 0, NULL, &request);
    struct error error;
    return convert(&request, &error) ? EXIT_DONE : cli_fail(&error);
}

int convert_command(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse_option,
        .args_doc = "INPUT... -o FILE",
        .doc = "Merges and filters saved profiles, and writes them in any format. An INPUT is a "
               "pprof, gperftools or folded file, the text of perf script, a log of backtraces "
               "from gdb, eu-stack or pstack, a daemon's directory, or - for standard input.\v"
               "Examples:\n"
               "  stacktap convert app.pb.gz --mode cpu -o cpu.folded\n"
               "  stacktap convert app.pb.gz --since +2.5s --until +4s -o stall.trace.json\n"
               "  stacktap convert monday.pb.gz tuesday.pb.gz -o both.pb.gz\n"
               "  stacktap convert app.pb.gz --debug-dir ./debug -o named.pb.gz\n"
               "  stacktap convert /var/lib/stacktap --since 1h -o last-hour.pb.gz",
        .children = children,
    };
    return run(&parser, false, argc, argv);
}

int flamegraph_command(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse_option,
        .args_doc = "[INPUT...]",
        .doc = "Draws pprof, gperftools or folded files, the text of perf script, logs of "
               "backtraces, or a daemon's directory, as an SVG flame graph. Several inputs are "
               "merged; with none, or -, standard input is read. Without -o the SVG goes to "
               "standard output.\v"
               "Examples:\n"
               "  stacktap flamegraph app.pb.gz -o app.svg\n"
               "  perf script | stacktap flamegraph >perf.svg\n"
               "  stacktap flamegraph --focus '^parse' a.folded b.folded.gz > parse.svg\n"
               "  stacktap flamegraph --color=java --title Checkout <java.folded >java.svg\n"
               "  stacktap flamegraph /var/lib/stacktap --since 10m --process nginx >now.svg",
        .children = drawing_children,
    };
    return run(&parser, true, argc, argv);
}
