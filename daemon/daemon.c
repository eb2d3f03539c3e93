#include "daemon/daemon.h"

#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/blockage.h"
#include "daemon/incidents/incident_monitor.h"
#include "daemon/log_rate_limit.h"
#include "daemon/target_set.h"
#include "sampler/sampler_warnings.h"

#define CHECK_INTERVAL SECOND
#define WARNING_INTERVAL HOUR

/* A longer gap in sampling ends the window, so that no window includes the time. */
#define LONGEST_GAP SECOND

/* While the disk or symbolizing delays us, the sampler goes on for this many windows, but for no
 * less than the minimum. */
enum { LONGEST_DELAY_WINDOWS = 6 };
#define LONGEST_DELAY_MINIMUM (3 * SECOND)

/* While streams do the sampling. */
enum { FEWEST_TICKS_A_WINDOW = 40 };
#define LONGEST_TICK (250 * MILLISECOND)

struct daemon {
    struct daemon_options options;
    const struct warner *log;
    struct target_set *set;
    struct sampler *sampler;
    struct result_writer *results;
    struct incident_monitor *monitor;

    struct schedule schedule;
    bool is_paused, is_sampling;
    int64_t next_check;
    int64_t lost_time; /* the sampler's, when it was last stopped */
    int64_t warning_count, next_warnings_at;
    struct log_rate_limit gaps, steps, failed_starts;
};

static bool save_incident(void *context, const struct incident *incident)
{
    struct daemon *daemon = context;
    const char *target = target_set_name_of(daemon->set, incident->pid);
    return target && result_writer_add_incident(daemon->results, target, incident);
}

static struct sampler *create_sampler(const struct daemon *daemon, struct error *error)
{
    struct sampler_options options = daemon->options.sampler;
    options.groups = target_set_size(daemon->set);
    options.search = daemon->options.results.search;
    options.visits_rarely = options.has_one_block = true;
    options.longest_tick = MIN(daemon->options.window / FEWEST_TICKS_A_WINDOW, LONGEST_TICK);
    options.longest_run =
        MAX(LONGEST_DELAY_WINDOWS * daemon->options.window, LONGEST_DELAY_MINIMUM);
    return sampler_create(&options, error);
}

struct daemon *daemon_create(const struct daemon_options *options, struct error *error)
{
    OWNED(daemon) *daemon = NEW(struct daemon);
    *daemon = (struct daemon){.options = *options, .log = options->results.log, .is_paused = true};
    daemon->set =
        target_set_create(&(struct target_set_options){options->targets, options->selectors,
                                                       options->users, options->sampler.children,
                                                       daemon->log, options->results.warner},
                          error);
    daemon->sampler = daemon->set ? create_sampler(daemon, error) : NULL;
    if (!daemon->sampler || !target_set_add_pids(daemon->set, daemon->sampler, error))
        return NULL;
    daemon->results = result_writer_create(&options->results, options->window, error);
    if (!daemon->results)
        return NULL;
    daemon->monitor = incident_monitor_create(&(struct incident_monitor_options){
        .stall = options->stall,
        .dump = {options->sampler.stop, options->sampler.kernel, options->results.search,
                 options->sampler.spares_init},
        .warner = options->results.warner,
        .save = save_incident,
        .context = daemon,
    });
    /* A stall is a wait that two checks in a row have seen. */
    if (options->stall && options->stall < CHECK_INTERVAL)
        warner_say(options->results.warner,
                   "--stall %s is too short to be seen, since waits are checked once a second; the "
                   "shortest that works is 1s",
                   duration_show(options->stall).text);
    return TAKE(daemon);
}

void daemon_destroy(struct daemon *daemon)
{
    sampler_release(&daemon->sampler);
    incident_monitor_release(&daemon->monitor);
    result_writer_release(&daemon->results);
    target_set_release(&daemon->set);
    free(daemon);
}

/* Gives the length of the gap in sampling since the last stop, if it is a long one. */
static int64_t stop_sampling(struct daemon *daemon)
{
    sampler_stop(daemon->sampler);
    daemon->is_sampling = false;
    sampler_skip_gap(daemon->sampler);
    int64_t before = daemon->lost_time;
    daemon->lost_time = sampler_stats(daemon->sampler).lost_time;
    int64_t lost = daemon->lost_time - before;
    return lost > MIN(LONGEST_GAP, daemon->options.window) ? lost : 0;
}

/* If the sampler's thread cannot be created now, it is tried again at the next check. */
static void start_sampling(struct daemon *daemon)
{
    struct error error;
    if (sampler_stats(daemon->sampler).targets_ended)
        return;
    daemon->is_sampling = sampler_start(daemon->sampler, &error);
    if (!daemon->is_sampling)
        log_rate_limit_say(&daemon->failed_starts, daemon->log, "warning: %s", error.message);
}

static void say_warnings(struct daemon *daemon, const struct sampler_stats *stats)
{
    blockage_warn(daemon->options.results.warner);
    if (sampler_warnings_count(stats) == daemon->warning_count ||
        clock_now() < daemon->next_warnings_at)
        return;
    sampler_warnings_say(&daemon->options.sampler, stats, daemon->options.results.warner);
    daemon->warning_count = sampler_warnings_count(stats);
    daemon->next_warnings_at = clock_now() + WARNING_INTERVAL;
}

static void log_clock_step(struct daemon *daemon, const struct schedule *before,
                           struct clock_reading clocks)
{
    int64_t step = schedule_step(before, clocks), suspended = clocks.suspended - before->suspended;
    if (step > 0 && suspended > step / 2)
        log_rate_limit_say(&daemon->steps, daemon->log, "the machine was suspended for %s",
                           duration_show(suspended).text);
    else
        log_rate_limit_say(&daemon->steps, daemon->log,
                           "the clock was set %s by %s; windows follow the new time",
                           step > 0 ? "forward" : "back", duration_show(llabs(step)).text);
}

/* A window that has been taken from the sampler, but is yet to be saved. */
struct closed_window {
    struct stack_counts **all_counts; /* array, by target; NULL if no window was closed */
    struct window_time time;
};

/* Closes the window if it is due, or cannot go on, or if `force`. */
static struct closed_window close_window_if_due(struct daemon *daemon, int64_t gap, bool force)
{
    struct clock_reading clocks = schedule_read_clocks();
    struct schedule *schedule = &daemon->schedule, before = *schedule;
    bool has_stepped = schedule_step(schedule, clocks);
    if (!force && !gap && !has_stepped && clocks.now < schedule->due)
        return (struct closed_window){0};
    struct window_time time = schedule_next_window(schedule, clocks.now, gap);
    if (has_stepped) {
        *schedule = schedule_start(schedule->length, clocks);
        log_clock_step(daemon, &before, clocks);
    }
    if (gap)
        log_rate_limit_say(
            &daemon->gaps, daemon->log,
            "nothing was sampled for %s: the daemon was stopped, starved of CPU, or held up "
            "by a disk",
            duration_show(gap).text);
    return (struct closed_window){sampler_take_groups(daemon->sampler), time};
}

static void save_window(struct daemon *daemon, struct closed_window closed)
{
    if (!closed.all_counts)
        return;
    for (size_t i = 0; i < arrlenu(closed.all_counts); i++) {
        result_writer_add_window(daemon->results, target_set_name(daemon->set, i),
                                 closed.all_counts[i], closed.time);
        stack_counts_destroy(closed.all_counts[i]);
    }
    arrfree(closed.all_counts);
    result_writer_end_round(daemon->results);
}

/* On the wall clock's seconds, where most windows end anyway. */
static int64_t next_check(const struct daemon *daemon)
{
    int64_t now = clock_now();
    return now + CHECK_INTERVAL - (now + daemon->schedule.wall_offset) % CHECK_INTERVAL;
}

/* All that needs the sampler to be stopped is done in one short stop. */
static void run_once(struct daemon *daemon, bool closes_window)
{
    bool is_check_due = clock_now() >= daemon->next_check;
    target_set_search(daemon->set);
    struct closed_window closed = close_window_if_due(daemon, stop_sampling(daemon), closes_window);
    target_set_apply(daemon->set, daemon->sampler);
    if (is_check_due) {
        incident_monitor_read_sampler(daemon->monitor, daemon->sampler);
        daemon->next_check = next_check(daemon);
    }
    struct sampler_stats stats = sampler_stats(daemon->sampler);
    start_sampling(daemon);
    save_window(daemon, closed);
    for (size_t i = 0; i < target_set_size(daemon->set); i++)
        if (target_set_take_restart(daemon->set, i))
            result_writer_add_restart(daemon->results, target_set_name(daemon->set, i));
    say_warnings(daemon, &stats);
    incident_monitor_work(daemon->monitor);
}

static void resume(struct daemon *daemon)
{
    target_set_search(daemon->set);
    stop_sampling(daemon);
    target_set_apply(daemon->set, daemon->sampler);
    daemon->schedule = schedule_start(daemon->options.window, schedule_read_clocks());
    daemon->next_check = next_check(daemon);
    daemon->is_paused = false;
    start_sampling(daemon);
}

enum daemon_outcome daemon_run(struct daemon *daemon, int fd)
{
    if (daemon->is_paused)
        resume(daemon);
    while (!target_set_is_over(daemon->set)) {
        struct pollfd fds[] = {
            {fd, POLLIN, 0},
            {daemon->is_sampling ? sampler_finished_fd(daemon->sampler) : -1, POLLIN, 0}};
        /* Not ppoll(): after a SIGSTOP it would go on to wait for the rest of its time. */
        int64_t wait = MIN(daemon->next_check, daemon->schedule.due) - clock_now();
        poll(fds, COUNT_OF(fds), (int)MAX(0, (wait + MILLISECOND - 1) / MILLISECOND));
        if (fds[0].revents)
            return DAEMON_INTERRUPTED;
        run_once(daemon, false);
    }
    return DAEMON_OVER;
}

void daemon_close_window(struct daemon *daemon)
{
    if (!daemon->is_paused)
        run_once(daemon, true);
}

void daemon_pause(struct daemon *daemon)
{
    if (daemon->is_paused)
        return;
    save_window(daemon, close_window_if_due(daemon, stop_sampling(daemon), true));
    sampler_end_streams(daemon->sampler);
    daemon->is_paused = true;
    struct sampler_stats stats = sampler_stats(daemon->sampler);
    say_warnings(daemon, &stats);
}

struct sampler_stats daemon_stats(const struct daemon *daemon)
{
    return sampler_stats(daemon->sampler);
}
