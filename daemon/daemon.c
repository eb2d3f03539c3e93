#include "daemon/daemon.h"

#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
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
    struct roster *roster;
    struct sampler *sampler;
    struct archive *archive;
    struct recorder *recorder;

    struct schedule schedule;
    bool is_paused, is_sampling;
    int64_t next_look;
    int64_t lost_time; /* the sampler's, when it was last stopped */
    int64_t troubles, next_troubles_at;
    struct ration gaps, steps, failed_starts;
};

static bool save_incident(void *context, const struct incident *incident)
{
    struct daemon *daemon = context;
    const char *target = roster_name_of(daemon->roster, incident->pid);
    return target && archive_add_incident(daemon->archive, target, incident);
}

static struct sampler *create_sampler(const struct daemon *daemon, struct error *error)
{
    struct sampler_options options = daemon->options.sampler;
    options.groups = roster_size(daemon->roster);
    options.is_frugal = options.has_one_block = true;
    options.longest_run =
        MAX(LONGEST_DELAY_WINDOWS * daemon->options.window, SHORTEST_LONGEST_DELAY);
    return sampler_create(&options, error);
}

static struct recorder *create_recorder(struct daemon *daemon)
{
    struct recorder_options options = daemon->options.recorder;
    options.stop = daemon->options.sampler.stop;
    options.kernel = daemon->options.sampler.kernel;
    options.search = daemon->options.archive.search;
    options.warner = daemon->options.archive.warner;
    options.save = save_incident;
    options.context = daemon;
    return recorder_create(&options);
}

struct daemon *daemon_create(const struct daemon_options *options, struct error *error)
{
    OWNED(daemon) *daemon = NEW(struct daemon);
    *daemon = (struct daemon){.options = *options, .log = options->archive.log, .is_paused = true};
    daemon->roster = roster_create(options->targets, options->users, options->sampler.children,
                                   daemon->log, options->archive.warner, error);
    daemon->sampler = daemon->roster ? create_sampler(daemon, error) : NULL;
    if (!daemon->sampler || !roster_add_pids(daemon->roster, daemon->sampler, error))
        return NULL;
    daemon->archive = archive_create(&options->archive, options->window, error);
    if (!daemon->archive)
        return NULL;
    daemon->recorder = create_recorder(daemon);
    return TAKE(daemon);
}

void daemon_destroy(struct daemon *daemon)
{
    sampler_release(&daemon->sampler);
    recorder_release(&daemon->recorder);
    archive_release(&daemon->archive);
    roster_release(&daemon->roster);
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
        ration_say(&daemon->failed_starts, daemon->log, "warning: %s", error.message);
}

static void warn_of_troubles(struct daemon *daemon, const struct sampler_stats *stats)
{
    if (troubles_count(stats) == daemon->troubles || clock_now() < daemon->next_troubles_at)
        return;
    troubles_warn(&daemon->options.sampler, stats, daemon->options.archive.warner);
    daemon->troubles = troubles_count(stats);
    daemon->next_troubles_at = clock_now() + TROUBLE_INTERVAL;
}

static void log_step(struct daemon *daemon, const struct schedule *before, struct moment moment)
{
    int64_t step = schedule_step(before, moment), suspended = moment.suspended - before->suspended;
    if (step > 0 && suspended > step / 2)
        ration_say(&daemon->steps, daemon->log, "the machine was suspended for %s",
                   duration_show(suspended).text);
    else
        ration_say(&daemon->steps, daemon->log,
                   "the clock was set %s by %s; windows follow the new time",
                   step > 0 ? "forward" : "back", duration_show(llabs(step)).text);
}

/* A window that has been taken from the sampler, but is yet to be saved. */
struct closed {
    struct tally **tallies; /* array, by target; NULL if no window was closed */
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
        ration_say(&daemon->gaps, daemon->log,
                   "nothing was sampled for %s: the daemon was stopped, starved of CPU, or held up "
                   "by a disk",
                   duration_show(gap).text);
    return (struct closed){sampler_take_groups(daemon->sampler), time};
}

static void save_window(struct daemon *daemon, struct closed closed)
{
    if (!closed.tallies)
        return;
    for (size_t i = 0; i < arrlenu(closed.tallies); i++) {
        archive_add_window(daemon->archive, roster_name(daemon->roster, i), closed.tallies[i],
                           closed.time);
        tally_destroy(closed.tallies[i]);
    }
    arrfree(closed.tallies);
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
    bool is_recorders_turn = clock_now() >= daemon->next_look;
    roster_search(daemon->roster);
    struct closed closed = turn_window(daemon, stop_sampling(daemon), closes_window);
    roster_apply(daemon->roster, daemon->sampler);
    if (is_recorders_turn) {
        recorder_look(daemon->recorder, daemon->sampler);
        daemon->next_look = next_look(daemon);
    }
    struct sampler_stats stats = sampler_stats(daemon->sampler);
    start_sampling(daemon);
    save_window(daemon, closed);
    warn_of_troubles(daemon, &stats);
    recorder_work(daemon->recorder);
}

static void resume(struct daemon *daemon)
{
    roster_search(daemon->roster);
    stop_sampling(daemon);
    roster_apply(daemon->roster, daemon->sampler);
    daemon->schedule = schedule_start(daemon->options.window, moment_now());
    daemon->next_look = next_look(daemon);
    daemon->is_paused = false;
    start_sampling(daemon);
}

enum daemon_outcome daemon_run(struct daemon *daemon, int fd)
{
    if (daemon->is_paused)
        resume(daemon);
    while (!roster_is_over(daemon->roster)) {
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
    warn_of_troubles(daemon, &stats);
}

struct sampler_stats daemon_stats(const struct daemon *daemon)
{
    return sampler_stats(daemon->sampler);
}
