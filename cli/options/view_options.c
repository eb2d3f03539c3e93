#include "cli/options/view_options.h"

#include "cli/cli.h"

enum { OPTION_MODE = 0x200, OPTION_THREAD, OPTION_FOCUS, OPTION_IGNORE, OPTION_FRAMES };

static const struct argp_option options[] = {
    {"mode", OPTION_MODE, "MODE", 0,
     "wall: all samples (default); cpu: time on a CPU; queued: ready to run but given no CPU; "
     "runnable: those two; wait: blocked; blame: waits for locks, under their holders' stacks",
     0},
    {"threads", FIELD_KEY(view_options, threads), NULL, 0,
     "Start each stack with its thread's name", 0},
    {"thread", OPTION_THREAD, "RE", 0, "Keep threads whose name matches", 0},
    {"focus", OPTION_FOCUS, "RE", 0, "Keep stacks with a matching function", 0},
    {"ignore", OPTION_IGNORE, "RE", 0, "Drop stacks with a matching function", 0},
    {"lines", FIELD_KEY(view_options, lines), NULL, 0, "Show frames as name (file:line)", 0},
    {"no-inline", FIELD_KEY(view_options, no_inline), NULL, 0, "Leave inlined calls out", 0},
    {"frames", OPTION_FRAMES, "FRAMES", 0, VIEW_OPTIONS_FRAMES_HELP, 0},
    {0},
};

static error_t set_pattern(struct argp_state *state, const char *option, const char **field,
                           const char *text)
{
    cli_check_pattern(state, option, text);
    if (*field)
        argp_error(state, "%s was given twice; join the patterns with |", option);
    *field = text;
    return 0;
}

error_t view_options_parse_frames(struct argp_state *state, const char *text,
                                  enum frames_choice *choice)
{
    if (!language_parse_choice(text, choice))
        argp_error(state, "--frames takes " FRAMES_CHOICE_NAMES ", not '%s'", text);
    return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct view_options *view = state->input;
    switch (key) {
    case OPTION_MODE:
        if (!view_mode_parse(argument, &view->mode))
            argp_error(state, "--mode takes " VIEW_MODE_NAMES ", not '%s'", argument);
        return 0;
    case OPTION_FRAMES:
        return view_options_parse_frames(state, argument, &view->frames);
    case OPTION_THREAD:
        return set_pattern(state, "--thread", &view->thread, argument);
    case OPTION_FOCUS:
        return set_pattern(state, "--focus", &view->focus, argument);
    case OPTION_IGNORE:
        return set_pattern(state, "--ignore", &view->ignore, argument);
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

const struct argp view_options_argp = {.options = options, .parser = parse_option};
