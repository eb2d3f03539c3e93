/* stacktap top: takes a window of samples at each interval, and shows the last few. */
#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/common/signals.h"
#include "cli/common/summary.h"
#include "cli/options/debug_options.h"
#include "cli/options/sampling_options.h"
#include "cli/options/view_options.h"
#include "cli/top/screen.h"
#include "cli/top/stderr_buffer.h"
#include "profile/view.h"
#include "sampler/naming.h"
#include "symbolize/debug_files/debug_search.h"
#include "target/live/memory_files.h"

#define NAMING_PATIENCE (60 * SECOND)
#define FIRST_DRAWING (250 * MILLISECOND)

enum { PLAIN_FUNCTIONS = 15, PLAIN_THREADS = 10 };

struct top_options {
    const char **targets; /* array */
    bool all;
    int64_t interval, span;
    struct sampling_options sampling;
    struct view_options view;
    struct debug_search debug;
};

#define SHORTEST_INTERVAL (50 * MILLISECOND)

enum { MOST_WINDOWS = 1000 };

static const struct argp_option option_table[] = {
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
        return CLI_SET_CHILD_INPUTS(state, &top->sampling, &top->view, &top->debug);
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
        return cli_parse_field(option_table, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&sampling_options_argp, 0, "Sampling:", 1},
    {&view_options_argp, 0, "View:", 2},
    {&debug_options_argp, 0, "Names:", 3},
    {0},
};

static const struct argp parser = {
    .options = option_table,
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

/* Exits on wrong usage. */
static struct top_options top_options_parse(int argc, char **argv)
{
    struct top_options top = {
        .interval = SECOND, .span = 5 * SECOND, .sampling = sampling_options_default()};
    argp_parse(&parser, argc, argv, 0, NULL, &top);
    return top;
}

struct top {
    struct top_options options;
    struct signals signals;
    struct sampler *sampler;
    struct name_cache *names;
    struct history history;
    struct navigation navigation;
    struct stderr_buffer stderr_buffer;
    struct screen *screen; /* NULL for plain text */
    struct summary summary;
    char *title;
    bool history_is_stale; /* windows were missed */
    bool has_ended;
};

static void top_clear(struct top *top)
{
    sampler_release(&top->sampler);
    name_cache_destroy(top->names);
    navigation_clear(&top->navigation);
    history_clear(&top->history);
    arrfree(top->options.targets);
    debug_options_clear(&top->options.debug);
    free(top->title);
}

static char *make_title(pid_t pid, int64_t processes)
{
    SCOPED(fd_close) int process = proc_open(pid);
    SCOPED(pointer_free) char *command = memory_files_command(process);
    SCOPED(pointer_free)
    char *title = processes > 1 ? memory_format("%d (%.60s) and %lld more", pid, command,
                                                (long long)processes - 1)
                                : memory_format("%d (%.60s)", pid, command);
    return text_clean_command(title);
}

static bool prepare(struct top *top, struct error *error)
{
    const struct top_options *options = &top->options;
    if (options->sampling.stats_path && !atomic_file_check(options->sampling.stats_path, error))
        return false;
    top->signals = signals_catch();
    signals_add(&top->signals, SIGWINCH);
    signals_add(&top->signals, SIGCONT);

    top->sampler = sampler_create(&options->sampling.sampler, error);
    pid_t pid = top->sampler
                    ? sampling_add_targets(top->sampler, options->targets, options->all, error)
                    : 0;
    if (!pid)
        return false;
    top->title = make_title(pid, sampler_stats(top->sampler).processes);
    top->history = (struct history){.options = options->view, .span = options->span};
    top->navigation =
        (struct navigation){.history = &top->history, .query.mode = options->view.mode};
    navigation_refresh(&top->navigation);
    return true;
}

static void print_table(const struct table *table, size_t most)
{
    size_t count = arrlenu(table->rows);
    printf("%s\n", table->columns);
    for (size_t i = 0; i < MIN(count, most); i++)
        printf("%s\n", table->rows[i].text);
    if (count > most)
        printf("%19s(%zu more)\n", "", count - most);
    putchar('\n');
}

static bool print_page(struct top *top, struct error *error)
{
    stderr_buffer_print(&top->stderr_buffer);
    /* Skip this update if the output is full: while blocked we could not handle signals. */
    if (!cli_has_room(STDOUT_FILENO))
        return true;
    struct table_query query = {.lists_threads = true, .mode = top->options.view.mode};
    SCOPED(table_clear) struct table threads = table_build(&top->history, &query);
    char time_text[16];
    strftime(time_text, sizeof time_text, "%T",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    printf("%s  %s\n%s\n%s\n", time_text, top->title, top->navigation.table.summary,
           top->navigation.table.states);
    print_table(&top->navigation.table, PLAIN_FUNCTIONS);
    print_table(&threads, PLAIN_THREADS);
    if (fflush(stdout) != 0 && errno == EPIPE) {
        top->has_ended = true;
        return true;
    }
    return cli_flush_output(error);
}

/* Sampling goes on while the window is symbolized. */
static bool take_window(struct top *top, struct error *error)
{
    sampler_stop(top->sampler);
    OWNED(stack_counts) *counts = sampler_take(top->sampler);
    if (!top->has_ended && !sampler_start(top->sampler, error))
        return false;
    if (!counts->profile->samples)
        return true;
    OWNED(profile) *profile = naming_name_counts(counts, &top->options.debug, top->names);
    blockage_warn(&cli_warner);
    summary_count(&top->summary, profile);
    if (top->navigation.is_paused) {
        top->history_is_stale = true;
        return true;
    }
    if (top->history_is_stale)
        history_clear(&top->history);
    top->history_is_stale = false;
    history_add(&top->history, TAKE(profile));
    navigation_refresh(&top->navigation);
    return top->screen || print_page(top, error);
}

static bool suspend(struct top *top, struct error *error)
{
    if (top->screen)
        screen_leave();
    sampler_stop(top->sampler);
    stack_counts_destroy(sampler_take(top->sampler));
    top->history_is_stale = true;
    return signals_suspend(top->sampler, error);
}

static bool await_event(struct top *top, int64_t deadline, struct error *error)
{
    bool is_shown = top->screen && screen_is_ours();
    if (is_shown)
        screen_draw(top->screen, &top->navigation, top->title,
                    stderr_buffer_latest(&top->stderr_buffer));
    enum { FINISHED, OUTPUT, KEYS, SIGNALS };
    struct pollfd fds[] = {[FINISHED] = {sampler_finished_fd(top->sampler), POLLIN, 0},
                           [OUTPUT] = {STDOUT_FILENO, 0, 0}, /* to see the reader exit */
                           [KEYS] = {is_shown ? STDIN_FILENO : -1, POLLIN, 0},
                           [SIGNALS] = {top->signals.fd, POLLIN, 0}};
    /* Wake every second, since `fg` on a running job sends it no signal. */
    struct timespec timeout = duration_to_timespec(MIN(deadline - clock_now(), SECOND));
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    if (fds[KEYS].revents == POLLIN)
        screen_read_keys(top->screen, &top->navigation);
    int number = signals_next(&top->signals, 0);
    top->has_ended = fds[FINISHED].revents || fds[OUTPUT].revents ||
                     (fds[KEYS].revents & ~POLLIN) || top->navigation.wants_to_quit ||
                     number == SIGINT || number == SIGTERM || number == SIGHUP;
    return number != SIGTSTP || suspend(top, error);
}

static bool watch(struct top *top, struct error *error)
{
    int64_t interval = top->options.interval, duration = top->options.sampling.sampler.duration;
    int64_t start = clock_now();
    int64_t due = start + (top->screen ? MIN(interval, FIRST_DRAWING) : interval);
    if (!sampler_start(top->sampler, error))
        return false;
    while (!top->has_ended) {
        /* Join a very short last window to the one before it. */
        bool is_last = duration && start + duration - due < interval / 4;
        int64_t deadline = is_last ? due + interval : due;
        if (!await_event(top, deadline, error))
            return false;
        int64_t now = clock_now();
        if (now < deadline && !top->has_ended)
            continue;
        due = now + interval;
        if (!take_window(top, error))
            return false;
    }
    return true;
}

int top_command(int argc, char **argv)
{
    SCOPED(top_clear)
    struct top top = {.options = top_options_parse(argc, argv),
                      .summary.omits_unnamed = true,
                      .names = name_cache_create(NAMING_PATIENCE)};
    struct error error;
    if (!prepare(&top, &error))
        return cli_fail(&error);
    top.screen = screen_create();
    top.stderr_buffer = stderr_buffer_start();
    int64_t cpu_time_before = summary_cpu_time();
    bool went_well = watch(&top, &error);
    sampler_stop(top.sampler);
    if (top.screen)
        screen_destroy(top.screen);
    stderr_buffer_restore(&top.stderr_buffer);
    if (!went_well)
        return cli_fail(&error);

    top.summary.cpu_time = summary_cpu_time() - cpu_time_before;
    top.summary.options = top.options.sampling.sampler;
    top.summary.stats = sampler_stats(top.sampler);
    if (top.summary.stats.targets_ended)
        cli_say("%s exited", top.title);
    const char *stats_path = top.options.sampling.stats_path;
    if (stats_path && !summary_write_json(&top.summary, stats_path, &error))
        return cli_fail(&error);
    return EXIT_DONE;
}
