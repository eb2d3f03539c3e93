#include "cli/options/record_options.h"

#include "base/array.h"
#include "cli/cli.h"
#include "cli/options/view_options.h"
#include "target/live/lookup.h"

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "The process to sample", 0},
    {"all", FIELD_KEY(record_options, all), NULL, 0, "Sample every process that has the name", 0},
    {"duration", 'd', "TIME", 0, "Stop after TIME, such as 500ms, 30s or 5m", 0},
    {0},
};

static const char help[] =
    "Sample every thread of a process, 99 times a second by default, until -d is over, it exits, "
    "or "
    "Ctrl-C. TARGET is a PID or an exact process name. Without -o, the files are named "
    "NAME-PID-TIME.\v"
    "Examples:\n"
    "  stacktap record 1234 -d 30s -o slow.svg\n"
    "  stacktap record nginx --all --mode cpu -d 1m\n"
    "  stacktap record -o build.svg -- make -j8\n"
    "  stacktap record 1234 -d 5 --threads -o - | grep flush";

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct record_options *record = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &record->outputs;
        state->child_inputs[1] = &record->sampling;
        state->child_inputs[2] = &record->view;
        state->child_inputs[3] = &record->debug;
        return 0;
    case 'p':
        if (!lookup_is_pid(argument))
            argp_error(state, "-p takes a PID, not '%s'; a name needs no option", argument);
        arrput(record->targets, argument);
        return 0;
    case ARGP_KEY_ARG:
        arrput(record->targets, argument);
        return 0;
    case 'd':
        record->sampling.sampler.duration = cli_duration(state, "--duration", argument);
        return 0;
    case ARGP_KEY_END:
        if (record->command && record->targets)
            argp_error(state, "give either a target or '-- COMMAND', not both");
        if (record->command ? !record->command[0] : !record->targets)
            argp_error(state, "nothing to sample; give a PID, a process name or '-- COMMAND'");
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

struct record_options record_options_parse(int argc, char **argv, int64_t target_duration)
{
    struct record_options record = {.sampling = sampling_options_default()};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            record.command = &argv[i + 1];
            argc = i;
        }
    }
    record.sampling.sampler.children = record.command != NULL;
    record.sampling.sampler.duration = record.command ? 0 : target_duration;

    static const struct argp_child children[] = {
        {&outputs_argp, 0, "Output:", 1},
        {&sampling_options_argp, 0, "Sampling:", 2},
        {&view_options_argp, 0, "View:", 3},
        {&debug_options_argp, 0, "Names:", 4},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .args_doc = "TARGET\n-- COMMAND [ARG...]",
        .doc = help,
        .children = children,
    };
    argp_parse(&parser, argc, argv, 0, NULL, &record);
    return record;
}

void record_options_clear(struct record_options *record)
{
    arrfree(record->targets);
    outputs_clear(&record->outputs);
    debug_options_clear(&record->debug);
}
