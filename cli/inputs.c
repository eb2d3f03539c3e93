#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/debug_options.h"
#include "cli/view_options.h"
#include "profile/filter.h"
#include "profile/formats/saved.h"
#include "profile/merge.h"
#include "sampler/naming.h"

enum { OPTION_ONE_COUNT = 0x980 };

static const struct argp_option options[] = {
    {"one-count", OPTION_ONE_COUNT, NULL, 0,
     "In folded text, a number before the count is part of a name", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct inputs *inputs = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &inputs->view;
        state->child_inputs[1] = &inputs->debug;
        return 0;
    case OPTION_ONE_COUNT:
        inputs->folded.has_one_count = true;
        return 0;
    case ARGP_KEY_ARGS:
        inputs->paths = state->argv + state->next;
        inputs->count = (size_t)(state->argc - state->next);
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (isatty(STDIN_FILENO))
            argp_error(state, "name a profile (.pb.gz or folded stacks), or pipe one in");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&view_options_argp, 0, "View:", 1},
    {&debug_options_argp, 0, "Names:", 2},
    {0},
};

const struct argp inputs_argp = {.options = options, .parser = parse_option, .children = children};

/* Else the samples without the label would silently be dropped, or land under one name. */
static bool check_labels(const struct profile *profile, const struct view_options *view,
                         const char *name, struct error *error)
{
    array_each(sample, profile->samples) {
        const struct labels *labels = &sample->labels;
        if (view->mode != VIEW_WALL && labels->state == STATE_UNKNOWN && !labels->block)
            return error_set(error,
                             "--mode needs thread states, and %s has samples without them "
                             "(folded text has none); record to .pb.gz, which keeps them",
                             name);
        if ((view->threads || view->thread) && !labels->thread && !labels->block)
            return error_set(error, "%s needs thread names, and %s has samples without them; %s",
                             view->thread ? "--thread" : "--threads", name,
                             view->thread ? "if its stacks start with them, use --focus"
                                          : "record to .pb.gz, which keeps them");
    }
    return true;
}

static bool add_input(struct merge *merge, const char *path, const struct inputs *inputs,
                      struct error *error)
{
    bool is_piped = strcmp(path, "-") == 0;
    const char *name = is_piped ? "standard input" : path;
    SCOPED(fd_close) int fd = is_piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", name, strerror(errno));
    OWNED(profile) *profile = saved_read_as(fd, name, &inputs->folded, &cli_warner, error);
    if (!profile || !check_labels(profile, &inputs->view, name, error))
        return false;
    const struct profile *others = merge->bare ? merge->bare : merge->timed;
    if (others && others->has_earlier != profile->has_earlier)
        return error_set(error,
                         "cannot merge %s, as only some of the inputs have two counts a line; draw "
                         "them separately",
                         name);
    merge_add(merge, TAKE(profile));
    return true;
}

struct profile *inputs_load(const struct inputs *inputs, struct error *error)
{
    SCOPED(merge_clear) struct merge merge = {0};
    if (inputs->count == 0 && !add_input(&merge, "-", inputs, error))
        return NULL;
    for (size_t i = 0; i < inputs->count; i++)
        if (!add_input(&merge, inputs->paths[i], inputs, error))
            return NULL;
    if (merge.timed && merge.bare)
        warner_say(
            &cli_warner,
            "some inputs have bare counts; each count is taken as %s, the period of the others",
            duration_show(merge.timed->period).text);
    OWNED(profile) *profile = merge_finish(&merge);
    naming_improve(profile, &inputs->debug);
    return profile_filter(profile, &inputs->view, error) ? TAKE(profile) : NULL;
}

struct profile *inputs_read(char *const *paths, size_t count, struct error *error)
{
    struct inputs inputs = {.paths = (char **)paths, .count = count, .debug.warner = &cli_warner};
    return inputs_load(&inputs, error);
}

void inputs_clear(struct inputs *inputs)
{
    debug_options_clear(&inputs->debug);
}
