#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/size.h"
#include "base/text.h"
#include "profile/pattern.h"
#include "target/live/access.h"

void cli_say(const char *format, ...)
{
    SCOPED(pointer_free) char *message = MEMORY_FORMAT_REST(format);

    const char *prefix = "stacktap: ";
    for (char *rest = message; rest; prefix = "") {
        SCOPED(pointer_free) char *line = text_clean(strsep(&rest, "\n"));
        fprintf(stderr, "%s%s\n", prefix, line);
    }
}

int cli_fail(const struct error *error)
{
    cli_say("%s", error->message);
    return EXIT_FAILED;
}

static void say_warning(void *context, const char *message)
{
    (void)context;
    cli_say("warning: %s", message);
}

const struct warner cli_warner = {.say = say_warning};

bool cli_is_terminal(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool cli_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    return cli_is_terminal(fd) && !(no_colour && *no_colour);
}

bool cli_has_room(int fd)
{
    return poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) == 1;
}

void cli_occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

double cli_number(struct argp_state *state, const char *option, const char *text, double lowest,
                  double highest)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= lowest && number <= highest))
        argp_error(state, "%s takes a number from %g to %g, not '%s'", option, lowest, highest,
                   text);
    return number;
}

int64_t cli_duration(struct argp_state *state, const char *option, const char *text)
{
    struct error error;
    int64_t duration = 0;
    if (!duration_parse(text, &duration, &error))
        argp_error(state, "%s: %s", option, error.message);
    return duration;
}

int64_t cli_size(struct argp_state *state, const char *option, const char *text)
{
    struct error error;
    int64_t size = 0;
    if (!size_parse(text, &size, &error))
        argp_error(state, "%s: %s", option, error.message);
    return size;
}

error_t cli_parse_field(const struct argp_option *options, int key, const char *argument,
                        struct argp_state *state)
{
    int type = key >> FIELD_OFFSET_BITS;
    if (type < FIELD_SWITCH || type > FIELD_TIME)
        return ARGP_ERR_UNKNOWN;
    while (options->key != key)
        options++;
    SCOPED(pointer_free) char *name = memory_format("--%s", options->name);
    void *field = (char *)state->input + key % (1 << FIELD_OFFSET_BITS);
    if (type == FIELD_SWITCH)
        *(bool *)field = true;
    else if (type == FIELD_TEXT)
        *(const char **)field = argument;
    else
        *(int64_t *)field = cli_duration(state, name, argument);
    return 0;
}

void cli_check_pattern(struct argp_state *state, const char *option, const char *text)
{
    struct error error;
    if (!pattern_check(text, &error))
        argp_error(state, "%s%s%s", option ? option : "", option ? ": " : "", error.message);
}

void cli_check_proc(struct argp_state *state, bool needs)
{
    if (access("/proc/self/fd", F_OK) == 0)
        return;
    const char *problem = "/proc is not mounted for this PID namespace";
    const char *remedy = "run 'mount -t proc proc /proc'";
    if (needs)
        argp_failure(state, EXIT_FAILED, 0, "%s; %s", problem, remedy);
    cli_say("warning: %s, so no store or binary can be read and no file replaced; %s", problem,
            remedy);
}

void cli_check_pids(struct argp_state *state)
{
    struct error error;
    if (!access_check_proc(&error))
        argp_failure(state, EXIT_FAILED, 0, "%s", error.message);
}

bool cli_flush_output(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, "cannot write to standard output: %s", strerror(errno));
}
