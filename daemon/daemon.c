#include "daemon/daemon.h"

#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
#include "daemon/incidents/incident_monitor.h"
#include "daemon/rate_limit.h"
#include "daemon/target_set.h"
#include "sampler/sampler_warnings.h"

#define LOOK_INTERVAL SECOND
#define TROUBLE_INTERVAL HOUR

/* A longer gap in sampling ends the window, so that no window claims the time. */
#define LONGEST_GAP SECOND

/* How many windows' worth is counted while the disk or naming holds us up; but at least this. */
enum { LONGEST_DELAY_WINDOWS = 6 };
#define SHORTEST_LONGEST_DELAY (3 * SECOND)

struct daemon {
    struct daemon_options options;
    const struct warner *log;
    struct target_set *set;
    struct sampler *sampler;
    struct archive *archive;
    struct incident_monitor *monitor;

    struct schedule schedule;
    bool is_paused, is_sampling;
    int64_t next_look;
    int64_t lost_time; /* the sampler's, when it was last stopped */
    int64_t troubles, next_warnings_at;
    struct rate_limit gaps, steps, failed_starts;
};

static bool save_incident(void *context, const struct incident *incident)
{
    struct daemon *daemon = context;
    const char *target = target_set_name_of(daemon->set, incident->pid);
    return target && archive_add_incident(daemon->archive, target, incident);
}

static struct sampler *create_sampler(const struct daemon *daemon, struct error *error)
{
    struct sampler_options options = daemon->options.sampler;
    options.groups = target_set_size(daemon->set);
    options.visits_rarely = options.has_one_block = true;
    options.longest_run =
        MAX(LONGEST_DELAY_WINDOWS * daemon->options.window, SHORTEST_LONGEST_DELAY);
    return sampler_create(&options, error);
}

static struct incident_monitor *create_monitor(struct daemon *daemon)
{
    const struct daemon_options *options = &daemon->options;
    return incident_monitor_create(&(struct incident_monitor_options){
        .stall = options->stall,
        .dump = {options->sampler.stop, options->sampler.kernel, options->archive.search},
        .warner = options->archive.warner,
        .save = save_incident,
        .context = daemon,
    });
}

struct daemon *daemon_create(const struct daemon_options *options, struct error *error)
{
    OWNED(daemon) *daemon = NEW(struct daemon);
    *daemon = (struct daemon){.options = *options, .log = options->archive.log, .is_paused = true};
    daemon->set = target_set_create(options->targets, options->users, options->sampler.children,
                                    daemon->log, options->archive.warner, error);
    daemon->sampler = daemon->set ? create_sampler(daemon, error) : NULL;
    if (!daemon->sampler || !target_set_add_pids(daemon->set, daemon->sampler, error))
        return NULL;
    daemon->archive = archive_create(&options->archive, options->window, error);
    if (!daemon->archive)
        return NULL;
    daemon->monitor = create_monitor(daemon);
    return TAKE(daemon);
}

void daemon_destroy(struct daemon *daemon)
{
    sampler_release(&daemon->sampler);
    incident_monitor_release(&daemon->monitor);
    archive_release(&daemon->archive);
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

/* If there is no thread to be had now, there may be at the next look. */
static void start_sampling(struct daemon *daemon)
{
    struct error error;
    if (sampler_stats(daemon->sampler).targets_ended)
        return;
    daemon->is_sampling = sampler_start(daemon->sampler, &error);
    if (!daemon->is_sampling)
        rate_limit_say(&daemon->failed_starts, daemon->log, "warning: %s", error.message);
}

static void say_warnings(struct daemon *daemon, const struct sampler_stats *stats)
{
    if (sampler_warnings_count(stats) == daemon->troubles || clock_now() < daemon->next_warnings_at)
        return;
    sampler_warnings_say(&daemon->options.sampler, stats, daemon->options.archive.warner);
    daemon->troubles = sampler_warnings_count(stats);
    daemon->next_warnings_at = clock_now() + TROUBLE_INTERVAL;
}

static void log_step(struct daemon *daemon, const struct schedule *before, struct moment moment)
{
    int64_t step = schedule_step(before, moment), suspended = moment.suspended - before->suspended;
    if (step > 0 && suspended > step / 2)
        rate_limit_say(&daemon->steps, daemon->log, "the machine was suspended for %s",
                       duration_show(suspended).text);
    else
        rate_limit_say(&daemon->steps, daemon->log,
                       "the clock was set %s by %s; windows follow the new time",
                       step > 0 ? "forward" : "back", duration_show(llabs(step)).text);
}

/* A window that has been taken from the sampler, but is yet to be saved. */
struct closed {
    struct stack_counts **all_counts; /* array, by target; NULL if no window was closed */
    struct window_time time;
};

/* Closes the window if it is due, or cannot go on, or if `insists`. */
static struct closed turn_window(struct daemon *daemon, int64_t gap, bool insists)
{
    struct moment moment = moment_now();
    struct schedule *schedule = &daemon->schedule, before = *schedule;
    bool has_stepped = schedule_step(schedule, moment);
    if (!insists && !gap && !has_stepped && moment.now < schedule->due)
        return (struct closed){0};
    struct window_time time = schedule_turn(schedule, moment.now, gap);
    if (has_stepped) {
        *schedule = schedule_start(schedule->length, moment);
        log_step(daemon, &before, moment);
    }
    if (gap)
        rate_limit_say(
            &daemon->gaps, daemon->log,
            "nothing was sampled for %s: the daemon was stopped, starved of CPU, or held up "
            "by a disk",
            duration_show(gap).text);
    return (struct closed){sampler_take_groups(daemon->sampler), time};
}

static void save_window(struct daemon *daemon, struct closed closed)
{
    if (!closed.all_counts)
        return;
    for (size_t i = 0; i < arrlenu(closed.all_counts); i++) {
        archive_add_window(daemon->archive, target_set_name(daemon->set, i), closed.all_counts[i],
                           closed.time);
        stack_counts_destroy(closed.all_counts[i]);
    }
    arrfree(closed.all_counts);
    archive_end_round(daemon->archive);
}

/* On the wall clock's seconds, where most windows end anyway. */
static int64_t next_look(const struct daemon *daemon)
{
    int64_t now = clock_now();
    return now + LOOK_INTERVAL - (now + daemon->schedule.wall_lead) % LOOK_INTERVAL;
}

/* All that needs the sampler to be stopped is done in one short stop. */
static void take_step(struct daemon *daemon, bool closes_window)
{
    bool is_monitors_turn = clock_now() >= daemon->next_look;
    target_set_search(daemon->set);
    struct closed closed = turn_window(daemon, stop_sampling(daemon), closes_window);
    target_set_apply(daemon->set, daemon->sampler);
    if (is_monitors_turn) {
        incident_monitor_read_sampler(daemon->monitor, daemon->sampler);
        daemon->next_look = next_look(daemon);
    }
    struct sampler_stats stats = sampler_stats(daemon->sampler);
    start_sampling(daemon);
    save_window(daemon, closed);
    say_warnings(daemon, &stats);
    incident_monitor_work(daemon->monitor);
}

static void resume(struct daemon *daemon)
{
    target_set_search(daemon->set);
    stop_sampling(daemon);
    target_set_apply(daemon->set, daemon->sampler);
    daemon->schedule = schedule_start(daemon->options.window, moment_now());
    daemon->next_look = next_look(daemon);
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
        int64_t wait = MIN(daemon->next_look, daemon->schedule.due) - clock_now();
        poll(fds, COUNT_OF(fds), (int)MAX(0, (wait + MILLISECOND - 1) / MILLISECOND));
        if (fds[0].revents)
            return DAEMON_INTERRUPTED;
        take_step(daemon, false);
    }
    return DAEMON_OVER;
}

void daemon_close_window(struct daemon *daemon)
{
    if (!daemon->is_paused)
        take_step(daemon, true);
}

void daemon_pause(struct daemon *daemon)
{
    if (daemon->is_paused)
        return;
    save_window(daemon, turn_window(daemon, stop_sampling(daemon), true));
    daemon->is_paused = true;
    struct sampler_stats stats = sampler_stats(daemon->sampler);
    say_warnings(daemon, &stats);
}

struct sampler_stats daemon_stats(const struct daemon *daemon)
{
    return sampler_stats(daemon->sampler);
}
