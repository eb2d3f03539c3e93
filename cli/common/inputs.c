#include "cli/common/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/options/debug_options.h"
#include "cli/options/selection_options.h"
#include "cli/options/view_options.h"
#include "profile/formats/saved.h"
#include "profile/merge.h"
#include "sampler/naming.h"

static const struct argp_option options[] = {
    {"one-count", FIELD_KEY(inputs, folded.has_one_count), NULL, 0,
     "In folded text, a number before the count is part of a name", 0},
    {"event", FIELD_KEY(inputs, event), "NAME", 0,
     "Read this event of perf script's text (default: the first), or this sample type of a pprof "
     "file, such as alloc_space",
     0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct inputs *inputs = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &inputs->view, &inputs->debug, &inputs->selection);
    case ARGP_KEY_ARGS:
        inputs->paths = state->argv + state->next;
        inputs->count = (size_t)(state->argc - state->next);
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (!inputs->count && isatty(STDIN_FILENO))
            argp_error(state, "name a profile (.pb.gz, folded stacks, perf script or backtraces) "
                              "or a daemon's directory, "
                              "or pipe a profile in");
        return 0;
    case ARGP_KEY_SUCCESS:
        cli_check_proc(state, false);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&view_options_argp, 0, "View:", 1},
    {&debug_options_argp, 0, "Names:", 2},
    {&selection_argp, 0, "Part of a recording or of a daemon's directory:", 1},
    {0},
};

const struct argp inputs_argp = {.options = options, .parser = parse_option, .children = children};

/* Fails if an option needs a label that this input lacks. Its samples would otherwise be dropped
 * silently, or all land under one name. */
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

static bool is_piped(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool inputs_is_directory(const char *path)
{
    struct stat status;
    return !is_piped(path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static struct profile *read_file(const char *path, const char *name, const struct inputs *inputs,
                                 struct error *error)
{
    SCOPED(fd_close) int fd = is_piped(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_format(error, "cannot read %s: %s", name, strerror(errno));
        return NULL;
    }
    struct read_options how = {inputs->folded, inputs->event, inputs->view.threads};
    OWNED(profile) *profile = saved_read_with(fd, name, &how, &cli_warner, error);
    return profile && selection_apply(&inputs->selection, profile, name, error) ? TAKE(profile)
                                                                                : NULL;
}

static bool check_unit(const struct profile *others, const struct profile *profile,
                       const char *name, struct error *error)
{
    return !others || profile_units_agree(others, profile) ||
           error_set(
               error,
               "cannot merge %s, which has %s, with inputs that have %s; read them separately",
               name, profile_describe_unit(profile).text, profile_describe_unit(others).text);
}

static bool add_input(struct merge *merge, const char *path, const struct inputs *inputs,
                      struct time_range *extent, struct error *error)
{
    const char *name = is_piped(path) ? "standard input" : path;
    if (inputs->event && inputs_is_directory(path))
        return error_set(error, "--event does not apply to %s, a daemon's directory", name);
    OWNED(profile) *profile = inputs_is_directory(path)
                                  ? selection_read(&inputs->selection, path, extent, error)
                                  : read_file(path, name, inputs, error);
    if (!profile || !check_labels(profile, &inputs->view, name, error))
        return false;
    const struct profile *others = merge->bare ? merge->bare : merge->timed;
    if (others && others->has_earlier != profile->has_earlier)
        return error_set(error,
                         "cannot merge %s, as only some of the inputs have two counts a line; draw "
                         "them separately",
                         name);
    if (others && others->event != profile->event)
        return error_set(error,
                         "cannot merge %s, as only some of the inputs count page faults; read "
                         "them separately",
                         name);
    if (!check_unit(merge->timed, profile, name, error) ||
        !check_unit(merge->bare, profile, name, error))
        return false;
    if (others &&
        (profile->has_queued ? profile_counts_queued_as_running(others)
                             : others->has_queued && profile_counts_queued_as_running(profile)))
        warner_say(&cli_warner, "some inputs are %s, whose queued time counts as running",
                   profile->kernel_lacked_queued || others->kernel_lacked_queued
                       ? "from a kernel without schedstat"
                       : "of format 1");
    merge_add(merge, TAKE(profile));
    return true;
}

struct profile *inputs_read(const struct inputs *inputs, struct time_range *extent,
                            struct error *error)
{
    SCOPED(merge_clear) struct merge merge = {0};
    *extent = (struct time_range){0};
    if (inputs->count == 0 && !add_input(&merge, "-", inputs, extent, error))
        return NULL;
    for (size_t i = 0; i < inputs->count; i++)
        if (!add_input(&merge, inputs->paths[i], inputs, extent, error))
            return NULL;
    for (size_t i = 0; i < inputs->count; i++)
        if (!inputs_is_directory(inputs->paths[i]))
            *extent = (struct time_range){0};
    if (merge.timed && merge.bare && !merge.bare->unit.kind)
        warner_say(
            &cli_warner,
            "some inputs have bare counts; each count is taken as %s, the period of the others",
            duration_show(merge.timed->period).text);
    struct profile *profile = merge_finish(&merge);
    naming_improve(profile, &inputs->debug);
    return profile;
}

void inputs_clear(struct inputs *inputs)
{
    debug_options_clear(&inputs->debug);
}
