#include "cli/options/sampling_options.h"

#include "base/array.h"
#include "cli/cli.h"

enum { KEY_STOP = 0x300, KEY_BUDGET };

static const struct argp_option capture_options[] = {
    {"stop", KEY_STOP, "WHICH", 0,
     "Threads that may be stopped for a moment: running (default), all at once, or never (needs "
     "perf events)",
     0},
    {"children", FIELD_KEY(sampler_options, children), NULL, 0,
     "Include descendants, present and future", 0},
    {"kernel", FIELD_KEY(sampler_options, kernel), NULL, 0,
     "Add kernel frames (needs root, and for running threads perf events)", 0},
    {0},
};

static const struct argp_option options[] = {
    {"rate", 'r', "HZ", 0, "Samples a second of each thread", 0},
    {"budget", KEY_BUDGET, "PERCENT", 0, "Lower the rate to stay under this share of one core", 0},
    {"stats", FIELD_KEY(sampling_options, stats_path), "FILE", 0,
     "Write the summary's figures as JSON", 0},
    {0},
};

struct sampling_options sampling_options_default(void)
{
    return (struct sampling_options){.sampler = {.rate = 99, .budget = 0.5}};
}

static enum stop_mode parse_stop_mode(struct argp_state *state, const char *text)
{
    static const char *const names[] = {
        [STOP_RUNNING] = "running", [STOP_ALL] = "all", [STOP_NEVER] = "never"};
    for (size_t mode = 0; mode < COUNT_OF(names); mode++)
        if (strcmp(text, names[mode]) == 0)
            return (enum stop_mode)mode;
    argp_error(state, "--stop takes running, all or never, not '%s'", text);
    return STOP_RUNNING;
}

static error_t parse_capture(int key, char *argument, struct argp_state *state)
{
    struct sampler_options *sampler = state->input;
    switch (key) {
    case KEY_STOP:
        sampler->stop = parse_stop_mode(state, argument);
        return 0;
    case ARGP_KEY_SUCCESS:
        cli_check_pids(state);
        return 0;
    default:
        return cli_parse_field(capture_options, key, argument, state);
    }
}

const struct argp capture_options_argp = {.options = capture_options, .parser = parse_capture};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct sampling_options *sampling = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &sampling->sampler);
    case 'r':
        sampling->sampler.rate = cli_number(state, "--rate", argument, 0.01, 10000);
        return 0;
    case KEY_BUDGET:
        if (*argument && argument[strlen(argument) - 1] == '%')
            argument[strlen(argument) - 1] = '\0';
        sampling->sampler.budget = cli_number(state, "--budget", argument, 0.01, 100) / 100;
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {{&capture_options_argp, 0, NULL, 0}, {0}};

const struct argp sampling_options_argp = {
    .options = options, .parser = parse, .children = children};
