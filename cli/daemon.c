/* stacktap daemon: gives the daemon its log and answers signals. */
#include <string.h>

#include "base/atomic_file.h"
#include "base/duration.h"
#include "cli/cli.h"
#include "cli/common/daemon_log.h"
#include "cli/common/signals.h"
#include "cli/common/summary.h"
#include "cli/options/daemon_options.h"

static void count_window(void *context, const struct profile *window)
{
    summary_count(context, window);
}

/* Gives why it ended. */
static const char *run(struct daemon *daemon, const struct signals *signals)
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
    SCOPED(daemon_options_clear) struct daemon_command_line line = daemon_options_parse(argc, argv);
    struct summary summary = {.options = line.sampling.sampler, .omits_unnamed = true};
    const char *stats_path = line.sampling.stats_path;
    struct daemon_options options = line.daemon;
    options.sampler = line.sampling.sampler;
    line.debug.warner = options.results.warner = &daemon_warner;
    options.results.search = &line.debug;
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
