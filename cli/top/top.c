/* stacktap top: parses its options, and opens the view of the whole machine or of some targets. */
#include "base/array.h"
#include "base/atomic_file.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/options/debug_options.h"
#include "cli/options/selector_options.h"
#include "cli/options/view_options.h"
#include "cli/top/machine_view.h"
#include "cli/top/sampled_view.h"

struct request {
    struct targets targets;
    struct top_options top;
    int64_t duration;
};

#define SHORTEST_INTERVAL (50 * MILLISECOND)

enum { MOST_WINDOWS = 1000 };

static const struct argp_option option_table[] = {
    {"pid", 'p', "PID", 0, "A process to watch", 0},
    {"all", FIELD_KEY(request, targets.all), NULL, 0, "Watch every process that has the name", 0},
    {"duration", 'd', "TIME", 0, "End after TIME", 0},
    {"interval", FIELD_KEY(request, top.interval), "TIME", 0, "Time between updates (default 1s)",
     0},
    {"span", FIELD_KEY(request, top.span), "TIME", 0, "How far back the shares reach (default 5s)",
     0},
    {0},
};

static void check(const struct request *request, struct argp_state *state)
{
    const struct top_options *top = &request->top;
    if (top->sampling.stats_path && targets_are_empty(&request->targets))
        argp_error(state, "--stats describes sampling; give a target, or --system");
    if (top->interval < SHORTEST_INTERVAL)
        argp_error(state, "--interval must be at least 50ms");
    if (top->span / top->interval > MOST_WINDOWS)
        argp_error(state, "--span may be at most %d intervals; raise --interval", MOST_WINDOWS);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    struct top_options *top = &request->top;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &request->targets.selectors, &top->sampling, &top->view,
                                    &top->debug);
    case 'p':
    case ARGP_KEY_ARG:
        arrput(request->targets.words, argument);
        return 0;
    case 'd':
        request->duration = cli_duration(state, "--duration", argument);
        return 0;
    case ARGP_KEY_END:
        check(request, state);
        selector_options_apply(state, request->targets.selectors, &top->sampling.sampler);
        return 0;
    default:
        return cli_parse_field(option_table, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&selector_options_argp, 0, SELECTOR_OPTIONS_HEADING, 1},
    {&sampling_options_argp, 0, "Sampling:", 2},
    {&view_options_argp, 0, "View:", 3},
    {&debug_options_argp, 0, "Names:", 4},
    {0},
};

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "[TARGET...]",
    .doc =
        "Show live where a process spends its time, by function and by thread. TARGET is a PID or "
        "an exact process name. With no target, rank every process by CPU, queued time, D state "
        "and page faults; Enter then samples one, and d dumps it. Off a terminal, print plain "
        "text at each interval.\v"
        "Examples:\n"
        "  stacktap top\n"
        "  stacktap top 1234\n"
        "  stacktap top --unit nginx --mode cpu\n"
        "  stacktap top 1234 -d 1m --interval 10s > top.log",
    .children = children,
};

static void request_clear(struct request *request)
{
    targets_clear(&request->targets);
    debug_options_clear(&request->top.debug);
}

static bool show_machine(struct session *session, int64_t duration, struct error *error)
{
    session_open(session);
    bool went_well = machine_view_run(session, duration, error);
    session_close(session);
    return went_well;
}

static bool show_targets(struct session *session, struct request *request, struct error *error)
{
    const char *stats_path = request->top.sampling.stats_path;
    if (stats_path && !atomic_file_check(stats_path, error))
        return false;
    OWNED(sampled_view) *view =
        sampled_view_create(session, &request->targets, request->duration, error);
    if (!view)
        return false;
    session_open(session);
    bool went_well = sampled_view_run(view, false, error);
    session_close(session);
    if (!went_well)
        return false;
    const struct summary *summary = sampled_view_finish(view);
    return !stats_path || summary_write_json(summary, stats_path, error);
}

int top_command(int argc, char **argv)
{
    SCOPED(request_clear)
    struct request request = {
        .top = {.interval = SECOND, .span = 5 * SECOND, .sampling = sampling_options_default()}};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct session session = session_create(&request.top);
    struct error error;
    bool went_well = targets_are_empty(&request.targets)
                         ? show_machine(&session, request.duration, &error)
                         : show_targets(&session, &request, &error);
    return went_well ? EXIT_DONE : cli_fail(&error);
}
