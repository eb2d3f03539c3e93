/* stacktap daemon: parses its options, gives the daemon its log and answers signals. */
#include <string.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/common/daemon_log.h"
#include "cli/common/signals.h"
#include "cli/common/summary.h"
#include "cli/options/debug_options.h"
#include "cli/options/sampling_options.h"
#include "cli/options/selector_options.h"
#include "daemon/daemon.h"
#include "target/live/lookup.h"
#include <grp.h>
#include <pwd.h>

struct request {
    struct daemon_options daemon; /* but for its sampler's options, its search and its callbacks */
    struct sampling_options sampling;
    struct debug_search debug;
};

#define SHORTEST_WINDOW (50 * MILLISECOND)

enum { KEY_WINDOW = 0x400, KEY_MAX_SIZE, KEY_GROUP, KEY_USER, KEY_ALL };

static const struct argp_option option_table[] = {
    {"dir", FIELD_KEY(request, daemon.results.directory), "DIR", 0,
     "The store, which is made if need be", 0},
    {"pid", 'p', "PID", 0, "A process to sample until it exits", 0},
    {"user", KEY_USER, "USER", 0, "Match only this user's processes, but for PIDs; may be repeated",
     0},
    {"window", KEY_WINDOW, "TIME", 0, "The time in each file (default 10s)", 0},
    {"keep", FIELD_KEY(request, daemon.results.writer.keep), "TIME", 0,
     "Delete what is older (default 7d)", 0},
    {"max-size", KEY_MAX_SIZE, "SIZE", 0, "Delete the oldest files beyond SIZE (default 1G)", 0},
    {"group", KEY_GROUP, "GROUP", 0, "Let this group read the store too", 0},
    {"stall", FIELD_KEY(request, daemon.stall), "TIME", 0,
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
    if (text_starts_with(word, "--"))
        argp_error(state,
                   "'%s' is an option, but stands where a target should; put it before '--', or "
                   "for the systemd unit in OPTIONS and not TARGETS",
                   word);
    arrput(daemon->targets, word);
}

static void check(const struct request *request, struct argp_state *state)
{
    const struct daemon_options *daemon = &request->daemon;
    if (!daemon->targets && !daemon->selectors)
        argp_error(state,
                   "nothing to sample; give a PID or a process name, or " SELECTOR_OPTIONS_NAMES);
    if (!daemon->results.directory || !*daemon->results.directory)
        argp_error(state, "nowhere to save; give --dir DIR");
    if (daemon->window < SHORTEST_WINDOW || daemon->window > HOUR)
        argp_error(state, "--window must be from 50ms to 1h");
    if ((double)daemon->window * request->sampling.sampler.rate < (double)SECOND)
        argp_error(state, "a window would hold less than one sample; raise --window or --rate");
    if (daemon->results.writer.keep < daemon->window)
        argp_error(state, "--keep is shorter than --window, so nothing would be kept");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    struct daemon_options *daemon = &request->daemon;
    struct writer_options *writer = &daemon->results.writer;
    const struct group *group;
    const struct passwd *user;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &daemon->selectors, &request->sampling, &request->debug);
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
        check(request, state);
        selector_options_apply(state, daemon->selectors, &request->sampling.sampler);
        return 0;
    default:
        return cli_parse_field(option_table, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&selector_options_argp, 0, SELECTOR_OPTIONS_HEADING, 1},
    {&sampling_options_argp, 0, "Sampling:", 2},
    {&debug_options_argp, 0, "Names:", 3},
    {0},
};

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "--dir DIR TARGET...",
    .doc = "Sample processes all the time, by default at 19 Hz and within 5% of a core, and save a "
           "profile of each for every window. A TARGET is a PID, or a name that is followed across "
           "restarts. Stays in the foreground and logs to standard error.\v"
           "SIGUSR1 saves the open window; SIGTERM, SIGINT and SIGHUP save it and exit.\n\n"
           "Examples:\n"
           "  stacktap daemon --dir /var/lib/stacktap nginx postgres\n"
           "  stacktap daemon --dir /var/lib/stacktap --system\n"
           "  stacktap daemon --dir store --children --stall 30s 1234\n"
           "  stacktap flamegraph store --since 10m -o recent.svg",
    .children = children,
};

static void request_clear(struct request *request)
{
    arrfree(request->daemon.targets);
    arrfree(request->daemon.users);
    selectors_free(&request->daemon.selectors);
    debug_options_clear(&request->debug);
}

static void count_window(void *context, const struct profile *window)
{
    summary_count(context, window);
}

/* Gives why it ended. */
static const char *run(struct daemon *daemon, struct signals *signals)
{
    while (daemon_run(daemon, signals->fd) == DAEMON_INTERRUPTED) {
        int number = signals_next(signals, 0);
        if (number == SIGUSR1) {
            daemon_close_window(daemon);
        } else if (number == SIGTSTP) {
            daemon_pause(daemon);
            signals_suspend(NULL, NULL);
        } else if (number) {
            return strsignal(number);
        }
    }
    return "every target has exited";
}

int daemon_command(int argc, char **argv)
{
    SCOPED(request_clear)
    struct request request = {
        .daemon = {.window = 10 * SECOND,
                   .results.writer = {.keep = 7 * DAY, .max_size = INT64_C(1) << 30}},
        .sampling.sampler = {.rate = 19, .budget = 0.05},
    };
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct summary summary = {.options = request.sampling.sampler, .omits_unnamed = true};
    const char *stats_path = request.sampling.stats_path;
    struct daemon_options options = request.daemon;
    options.sampler = request.sampling.sampler;
    request.debug.warner = options.results.warner = &daemon_warner;
    options.results.search = &request.debug;
    options.results.log = &daemon_log;
    options.results.on_window = stats_path ? count_window : NULL;
    options.results.context = &summary;
    struct error error;
    if (stats_path && !atomic_file_check(stats_path, &error))
        return cli_fail(&error);
    struct signals signals = signals_catch();
    signals_add(&signals, SIGUSR1);
    OWNED(daemon) *daemon = daemon_create(&options, &error);
    if (!daemon)
        return cli_fail(&error);
    signals_relay(&signals);

    warner_say(&daemon_log, "started: %g Hz, windows of %s, in %s", options.sampler.rate,
               duration_show(options.window).text, options.results.directory);
    const char *cause = run(daemon, &signals);
    daemon_pause(daemon);
    warner_say(&daemon_log, "stopped: %s", cause);
    summary.stats = daemon_stats(daemon);
    summary.cpu_time = summary_cpu_time();
    return !stats_path || summary_write_json(&summary, stats_path, &error) ? EXIT_DONE
                                                                           : cli_fail(&error);
}
