/* The flight recorder, through the real daemon. It looks once a second, so one test plays all the
 * stories side by side, each with a target and a daemon of its own. */
#include <glob.h>
#include <signal.h>
#include <sys/file.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/worker.h"
#include "daemon/incidents/incident_monitor.h"
#include "target/live/task.h"
#include "tests/harness/dumping.h"
#include "tests/harness/soak.h"
#include "tests/harness/test.h"

/* Long enough for a look, a dump and a save that should not happen. */
#define QUIET_TIME (quick_or_soak(2500, 30000) * MILLISECOND)
#define PATIENCE (30 * SECOND)

enum { MOST_STEPS = 3 };

struct story {
    const char *command, *options;
    /* All the incidents so far, by their kinds' initials, at the start and after each step. */
    const char *incidents[MOST_STEPS];
    const char *says; /* the last incident's text does */
    int most_dumps;   /* in the first 4 s; 0 for any number, and -1 for none */
    bool restarts;    /* at each step, instead of getting a signal */
};

struct play {
    const struct story *story;
    const char *name; /* of its process and its directory */
    struct child target, daemon;
    size_t step;
    int64_t step_began, matched_at;
    pid_t last_worker;
    int dumps;
    bool is_over;
    char last_path[256];
};

static void start_target(struct play *play)
{
    play->target =
        child_start("env -C %s ./%s %s", play->name, play->name, strchr(play->story->command, ' '));
    child_read_line(&play->target);
}

static struct play start_play(const struct story *story, size_t index)
{
    struct play play = {story, .name = test_format("in%d-%zu", getpid(), index)};
    run_ok("mkdir %s && ln -s \"$(command -v %.*s)\" %s/%s", play.name,
           (int)strcspn(story->command, " "), story->command, play.name, play.name);
    start_target(&play);
    return play;
}

static void start_daemon(struct play *play)
{
    play->daemon = child_start(
        "stacktap daemon --dir %s/store --window 1h %s %s", play->name, play->story->options ?: "",
        play->story->restarts ? play->name : test_format("%d", play->target.pid));
    play->step_began = clock_now();
}

static const char *list_incidents(struct play *play)
{
    static char initials[16];
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/store/*/*/*.txt", play->name);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    memset(initials, 0, sizeof initials);
    for (size_t i = 0; i < files.gl_pathc && i + 1 < sizeof initials; i++) {
        initials[i] = strrchr(files.gl_pathv[i], '-')[1];
        snprintf(play->last_path, sizeof play->last_path, "%s", files.gl_pathv[i]);
    }
    globfree(&files);
    return initials;
}

/* A worker stays a zombie until the daemon's next look. */
static void count_dumps(struct play *play)
{
    SCOPED(array_free) pid_t *children = task_peek_children(play->daemon.pid);
    array_each(child, children) {
        struct proc_stat stat;
        if (*child != play->last_worker &&
            proc_read_stat(AT_FDCWD, proc_path("/proc/%d/stat", *child).text, &stat) &&
            strcmp(stat.name, "stacktap-dump") == 0) {
            play->last_worker = *child;
            play->dumps++;
        }
    }
}

static void fail_play(const struct play *play, const char *why)
{
    ck_abort_msg("%s %s, step %zu: %s; the log is:\n%.2000s", play->story->command,
                 play->story->options ?: "", play->step, why,
                 test_read_file(play->daemon.err_path));
}

static void take_step(struct play *play)
{
    int most = play->story->most_dumps;
    /* The pauses between dumps double, so a step that ran long may have had more. */
    for (int64_t time = 4 * SECOND; most > 0 && time < clock_now() - play->step_began; time *= 2)
        most++;
    if (!play->step && most && play->dumps > (most < 0 ? 0 : most))
        fail_play(play, test_format("%d dumps", play->dumps));
    play->step++;
    play->step_began = clock_now();
    play->matched_at = 0;
    if (play->story->restarts) {
        kill(play->target.pid, SIGKILL);
        child_finish(&play->target);
        start_target(play);
    } else {
        kill(play->target.pid, SIGUSR1);
    }
}

static void advance(struct play *play)
{
    const char *const *incidents = play->story->incidents;
    const char *wanted = incidents[play->step], *found = list_incidents(play);
    int64_t now = clock_now();
    count_dumps(play);
    bool is_late = !play->matched_at && now - play->step_began > PATIENCE;
    if (is_late || strncmp(found, wanted, strlen(found)) != 0)
        fail_play(play, test_format("wanted '%s', found '%s'", wanted, found));
    if (play->is_over || strcmp(found, wanted) != 0)
        return;
    play->matched_at = play->matched_at ?: now;
    bool is_last = play->step + 1 == MOST_STEPS || !incidents[play->step + 1];
    bool is_news = strlen(wanted) > (play->step ? strlen(incidents[play->step - 1]) : 0);
    if (now - play->matched_at < (is_news ? 0 : play->step ? QUIET_TIME : 3 * QUIET_TIME / 2))
        return;
    if (is_last)
        play->is_over = true;
    else
        take_step(play);
}

static void finish_play(struct play *play)
{
    if (play->story->most_dumps < 0 && play->dumps)
        fail_play(play, "it was dumped");
    kill(play->daemon.pid, SIGTERM);
    struct result result = child_finish(&play->daemon);
    kill(play->target.pid, SIGKILL);
    ck_assert_msg(result.status == 0, "%s", result.err);
    assert_lacks(result.err, "already traced");
    assert_lacks(result.err, "cannot dump");
    if (!play->story->says)
        return;
    const char *text = test_read_file(play->last_path);
    assert_contains(text, play->story->says);
    assert_contains(result.err, strrchr(play->last_path, '/'));
    const char *json_path =
        test_format("%.*s.json", (int)(strlen(play->last_path) - strlen(".txt")), play->last_path);
    json_auto_t *dump = json_load_file(json_path, 0, NULL);
    ck_assert_int_eq(dumped_number(dump, "processes.0.pid"), play->target.pid);
    if (strstr(json_path, "-stall.")) {
        const char *top = test_format("STALL: thread %ld ", dumped_number(dump, "stall.tid"));
        ck_assert_msg(strncmp(text, top, strlen(top)) == 0, "%.300s", text);
        ck_assert_double_ge(json_number_value(dumped_at(dump, "stall.waited_seconds")), 0.3);
    }
}

/* Stories that are over are still watched, so the short ones show that nothing is repeated. */
static void play_all(const struct story *stories, size_t count)
{
    SCOPED(array_free) struct play *plays = NULL;
    for (size_t i = 0; i < count; i++)
        arrput(plays, start_play(&stories[i], i));
    array_each(play, plays)
        start_daemon(play);
    for (bool is_over = false; !is_over; usleep(50000)) {
        is_over = true;
        array_each(play, plays) {
            advance(play);
            is_over &= play->is_over;
        }
    }
    array_each(play, plays)
        finish_play(play);
}

#define STALL "--stall 300ms"

TEST(each_incident_is_saved_once_and_idle_or_busy_pools_are_none)
{
    static const struct story stories[] = {
        {"incidents piling", STALL, {"d", "d", "dd"}, .says = "\"loner\" waits for mutex guard"},
        {"incidents two_at_once", NULL, {"dd"}, .says = "DEADLOCK"},
        {"locking three", NULL, {"d", "dd"}, .says = "DEADLOCK among 3 threads", .restarts = true},
        {"locking two", "--stop all", {"d"}, .says = "DEADLOCK among 2 threads"},
        {"locking refused", NULL, {"d"}, .says = "priority-inheriting"},
        {"locking exited", STALL, {"a"}, .says = "mutex plain"},
        {"incidents prodded", NULL, {"d"}, .says = "mutex guard"},
        {"incidents holder_exits", NULL, {"", "a"}, .says = "mutex first"},
        {"blocked_on crossed_flocks", STALL " --children", {"d"}, .says = NULL},
        {"incidents pipe_pool", STALL, {"", "d"}, .says = "mutex guard", .most_dumps = 3},
        {"incidents late_cycle", NULL, {"d"}, .says = "exclusive flock lock"},
        {"incidents sharer_dies", STALL, {"s", "sa"}, .says = "ABANDONED"},

        {"incidents stalls_again", STALL, {"s", "s", "ss"}, .says = "for mutex first, held by"},
        {"incidents spinning_holder", STALL, {"s"}, .says = "hold_and_spin"},
        {"incidents long_reader", STALL, {"s"}, .says = "held by 1 reader"},
        {"locking kinds", STALL, {"sss"}, .says = "has waited at least"},
        {"locking timed", STALL, {"s"}, .says = "a timeout may end it"},
        {"blocked_on in_vfork", STALL, {"s"}, .says = "uninterruptibly for its vfork child"},
        {"blocked_on posix_range", STALL, {"s"}, .says = "POSIX lock"},
        {"incidents behind_script", STALL, {"s"}, .says = "exclusive flock lock"},
        {"incidents leaders", STALL, {"", "s"}, .says = "waits for a signal", .most_dumps = 1},
        {"incidents polling_leaders", STALL, {""}, .says = NULL},
        {"incidents epoll_leaders", STALL, {""}, .says = NULL},
        {"incidents queue", "--stall 1s", {""}, .says = NULL},
        {"incidents hogged_queue", "--stall 1s", {""}, .says = NULL},
        {"incidents file_queue", "--stall 1s", {""}, .says = NULL},
        {"incidents idle_pool", STALL, {""}, .most_dumps = -1},
        {"incidents stalls_again", NULL, {""}, .most_dumps = -1},
    };
    play_all(stories, COUNT_OF(stories));
}

static bool save_at_second_offer(void *offers, const struct incident *incident)
{
    assert_contains(incident->summary, "in a cycle of 2 threads");
    return ++*(int *)offers > 1;
}

TEST(an_incident_that_could_not_be_saved_is_offered_again)
{
    struct child target = child_start("locking two");
    child_read_line(&target);
    struct error error;
    OWNED(sampler) *sampler =
        sampler_create(&(struct sampler_options){.rate = 100, .budget = 1}, &error);
    ck_assert_msg(sampler && sampler_add(sampler, target.pid, NULL, &error), "%s", error.message);
    int offers = 0;
    OWNED(incident_monitor) *recorder = incident_monitor_create(
        &(struct incident_monitor_options){.save = save_at_second_offer, .context = &offers});
    for (int64_t end = clock_now() + PATIENCE; offers < 2 && clock_now() < end; usleep(20000)) {
        sampler_stop(sampler);
        incident_monitor_read_sampler(recorder, sampler);
        ck_assert(sampler_start(sampler, &error));
        incident_monitor_work(recorder);
    }
    ck_assert_int_eq(offers, 2);
}

static void linger(void *context, FILE *out)
{
    (void)context;
    worker_close_descriptors(out);
    pause();
}

TEST(a_worker_does_not_keep_the_daemons_lock)
{
    int held = open(".", O_RDONLY);
    ck_assert_int_eq(flock(held, LOCK_EX), 0);
    SCOPED(worker_clear) struct worker job = {0};
    ck_assert(worker_start(&job, linger, NULL));
    close(held);
    SCOPED(fd_close) int wanted = open(".", O_RDONLY);
    ck_assert_int_eq(flock(wanted, LOCK_EX), 0);
    ck_assert(!worker_read(&job, 0));
}
