#include "cli/options/daemon_options.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/options/debug_options.h"
#include "target/live/lookup.h"

#define SHORTEST_WINDOW (50 * MILLISECOND)

enum { KEY_WINDOW = 0x400, KEY_MAX_SIZE, KEY_GROUP, KEY_USER, KEY_ALL };

static const struct argp_option options[] = {
    {"dir", FIELD_KEY(daemon_command_line, daemon.results.directory), "DIR", 0,
     "The store, which is made if need be", 0},
    {"pid", 'p', "PID", 0, "A process to sample until it exits", 0},
    {"user", KEY_USER, "USER", 0, "A name matches only this user's processes; may be repeated", 0},
    {"window", KEY_WINDOW, "TIME", 0, "The time in each file (default 10s)", 0},
    {"keep", FIELD_KEY(daemon_command_line, daemon.results.writer.keep), "TIME", 0,
     "Delete what is older (default 7d)", 0},
    {"max-size", KEY_MAX_SIZE, "SIZE", 0, "Delete the oldest files beyond SIZE (default 1G)", 0},
    {"group", KEY_GROUP, "GROUP", 0, "Let this group read the store too", 0},
    {"stall", FIELD_KEY(daemon_command_line, daemon.stall), "TIME", 0,
     "Also save a dump when a thread has waited this long for one held lock, or in D state", 0},
    {"all", KEY_ALL, NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

/* For a name that no user or group has: the id that it spells. */
static id_t parse_id(struct argp_state *state, const char *option, const char *database,
                     const char *text)
{
    if (!lookup_is_pid(text))
        argp_error(state, "%s: there is no %s '%s'; 'getent %s' lists them", option,
                   option + strlen("--"), text, database);
    return (id_t)cli_number(state, option, text, 0, (id_t)-2);
}

static void add_target(struct daemon_options *daemon, struct argp_state *state, const char *word)
{
    if (!*word)
        argp_error(state, "a target is empty; give a PID or a process name");
    if (*word == '/' || strncmp(word, "./", 2) == 0)
        argp_error(state,
                   "'%s' is a path; a target is a PID or a name as 'ps -e' shows it, and the store "
                   "follows --dir",
                   word);
    arrput(daemon->targets, word);
}

static void check(const struct daemon_command_line *line, struct argp_state *state)
{
    const struct daemon_options *daemon = &line->daemon;
    if (!daemon->targets)
        argp_error(state, "nothing to sample; give a PID or a process name");
    if (!daemon->results.directory || !*daemon->results.directory)
        argp_error(state, "nowhere to save; give --dir DIR");
    if (daemon->window < SHORTEST_WINDOW || daemon->window > HOUR)
        argp_error(state, "--window must be from 50ms to 1h");
    if ((double)daemon->window * line->sampling.sampler.rate < (double)SECOND)
        argp_error(state, "a window would hold less than one sample; raise --window or --rate");
    if (daemon->results.writer.keep < daemon->window)
        argp_error(state, "--keep is shorter than --window, so nothing would be kept");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct daemon_command_line *line = state->input;
    struct daemon_options *daemon = &line->daemon;
    struct writer_options *writer = &daemon->results.writer;
    const struct group *group;
    const struct passwd *user;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &line->sampling;
        state->child_inputs[1] = &line->debug;
        return 0;
    case 'p':
    case ARGP_KEY_ARG:
        add_target(daemon, state, argument);
        return 0;
    case KEY_WINDOW:
        daemon->window = cli_duration(state, "--window", argument) / MILLISECOND * MILLISECOND;
        return 0;
    case KEY_MAX_SIZE:
        writer->max_size = cli_size(state, "--max-size", argument);
        return 0;
    case KEY_GROUP:
        group = getgrnam(argument);
        writer->group = group ? group->gr_gid : parse_id(state, "--group", "group", argument);
        writer->is_shared = true;
        return 0;
    case KEY_USER:
        user = getpwnam(argument);
        arrput(daemon->users, user ? user->pw_uid : parse_id(state, "--user", "passwd", argument));
        return 0;
    case KEY_ALL: /* it always takes all */
        return 0;
    case ARGP_KEY_END:
        check(line, state);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&sampling_options_argp, 0, "Sampling:", 1},
    {&debug_options_argp, 0, "Names:", 2},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "--dir DIR TARGET...",
    .doc = "Sample processes all the time, by default at 19 Hz and within 5% of a core, and save a "
           "profile of each for every window. A TARGET is a PID, or a name that is followed across "
           "restarts. Stays in the foreground and logs to standard error.\v"
           "SIGUSR1 saves the open window; SIGTERM, SIGINT and SIGHUP save it and exit.\n\n"
           "Examples:\n"
           "  stacktap daemon --dir /var/lib/stacktap nginx postgres\n"
           "  stacktap daemon --dir store --children --stall 30s 1234\n"
           "  stacktap flamegraph store --since 10m -o recent.svg",
    .children = children,
};

struct daemon_command_line daemon_options_parse(int argc, char **argv)
{
    struct daemon_command_line line = {
        .daemon = {.window = 10 * SECOND,
                   .results.writer = {.keep = 7 * DAY, .max_size = INT64_C(1) << 30}},
        .sampling.sampler = {.rate = 19, .budget = 0.05},
    };
    argp_parse(&parser, argc, argv, 0, NULL, &line);
    return line;
}

void daemon_options_clear(struct daemon_command_line *line)
{
    arrfree(line->daemon.targets);
    arrfree(line->daemon.users);
    debug_options_clear(&line->debug);
}
