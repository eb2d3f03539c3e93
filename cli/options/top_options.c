#include "cli/options/top_options.h"

#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/options/debug_options.h"
#include "cli/options/view_options.h"

#define SHORTEST_INTERVAL (50 * MILLISECOND)

enum { MOST_WINDOWS = 1000 };

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "A process to watch", 0},
    {"all", FIELD_KEY(top_options, all), NULL, 0, "Watch every process that has the name", 0},
    {"duration", 'd', "TIME", 0, "End after TIME", 0},
    {"interval", FIELD_KEY(top_options, interval), "TIME", 0, "Time between updates (default 1s)",
     0},
    {"span", FIELD_KEY(top_options, span), "TIME", 0, "How far back the shares reach (default 5s)",
     0},
    {0},
};

static void check(const struct top_options *top, struct argp_state *state)
{
    if (!top->targets)
        argp_error(state, "nothing to watch; give a PID or a process name");
    if (top->interval < SHORTEST_INTERVAL)
        argp_error(state, "--interval must be at least 50ms");
    if (top->span / top->interval > MOST_WINDOWS)
        argp_error(state, "--span may be at most %d intervals; raise --interval", MOST_WINDOWS);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct top_options *top = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &top->sampling;
        state->child_inputs[1] = &top->view;
        state->child_inputs[2] = &top->debug;
        return 0;
    case 'p':
    case ARGP_KEY_ARG:
        arrput(top->targets, argument);
        return 0;
    case 'd':
        top->sampling.sampler.duration = cli_duration(state, "--duration", argument);
        return 0;
    case ARGP_KEY_END:
        check(top, state);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&sampling_options_argp, 0, "Sampling:", 1},
    {&view_options_argp, 0, "View:", 2},
    {&debug_options_argp, 0, "Names:", 3},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "TARGET...",
    .doc = "Show live where a process spends its time, by function and by thread. Off a terminal, "
           "print plain text at each interval. TARGET is a PID or an exact process name.\v"
           "Examples:\n"
           "  stacktap top 1234\n"
           "  stacktap top nginx --all --mode cpu\n"
           "  stacktap top 1234 -d 1m --interval 10s > top.log",
    .children = children,
};

struct top_options top_options_parse(int argc, char **argv)
{
    struct top_options top = {
        .interval = SECOND, .span = 5 * SECOND, .sampling = sampling_options_default()};
    argp_parse(&parser, argc, argv, 0, NULL, &top);
    return top;
}

void top_options_clear(struct top_options *top)
{
    arrfree(top->targets);
    debug_options_clear(&top->debug);
}
