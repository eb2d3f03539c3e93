/* Incidents of real programs, through the real daemon. The rules for what is new, and when to dump,
 * are tested on plain data in tests/unit/daemon. */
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

/* Long enough for a check, a dump and a save that should not happen. */
#define QUIET_TIME (quick_or_soak(2500, 30000) * MILLISECOND)
#define TIMEOUT (30 * SECOND)
#define STALL "--stall 300ms"

/* A target with a daemon of its own. */
struct monitored {
    const char *command;
    const char *name; /* of the target's process, and of the directory of both */
    struct child target, daemon;
    int64_t started_at;
    pid_t last_worker;
    int dumps;
    char last_path[256];
};

static void start_target(struct monitored *run)
{
    run->target = child_start("env -C %s ./%s %s", run->name, run->name, strchr(run->command, ' '));
    child_read_line(&run->target);
}

/* The daemon is given the target's PID, or its name if `by_name`. */
static struct monitored start(const char *command, const char *options, bool by_name)
{
    static int count;
    struct monitored run = {command, .name = test_format("in%d-%d", getpid(), count++)};
    run_ok("mkdir %s && ln -s \"$(command -v %.*s)\" %s/%s", run.name, (int)strcspn(command, " "),
           command, run.name, run.name);
    start_target(&run);
    run.started_at = clock_now();
    run.daemon = child_start("stacktap daemon --dir %s/store --window 1h %s %s", run.name, options,
                             by_name ? run.name : test_format("%d", run.target.pid));
    return run;
}

/* The initials of the saved incidents' kinds, in order, such as "sd". */
static const char *list_incidents(struct monitored *run)
{
    static char initials[16];
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/store/*/*/*.txt", run->name);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    memset(initials, 0, sizeof initials);
    for (size_t i = 0; i < files.gl_pathc && i + 1 < sizeof initials; i++) {
        initials[i] = strrchr(files.gl_pathv[i], '-')[1];
        snprintf(run->last_path, sizeof run->last_path, "%s", files.gl_pathv[i]);
    }
    globfree(&files);
    return initials;
}

/* Waits until the incidents are `wanted`, and fails as soon as there is any other. */
static void await_incidents(struct monitored *run, const char *wanted)
{
    const char *found;
    for (int64_t end = clock_now() + TIMEOUT; strcmp(found = list_incidents(run), wanted) != 0;
         usleep(50000))
        if (clock_now() > end || strncmp(found, wanted, strlen(found)) != 0)
            ck_abort_msg("%s: wanted '%s', found '%s'; the log is:\n%.2000s", run->command, wanted,
                         found, test_read_file(run->daemon.err_path));
}

/* Counts the dumps meanwhile. A worker stays a zombie until the daemon's next check. */
static void let_run(struct monitored *run, int64_t time)
{
    for (int64_t end = clock_now() + time; clock_now() < end; usleep(50000)) {
        SCOPED(array_free) pid_t *children = task_peek_children(run->daemon.pid);
        array_each(child, children) {
            struct proc_stat stat;
            if (*child != run->last_worker && proc_peek_stat(*child, &stat) &&
                strcmp(stat.name, "stacktap-dump") == 0) {
                run->last_worker = *child;
                run->dumps++;
            }
        }
    }
}

/* `most_dumps` is for the first 4 s. The pauses double, so each doubling of that allows one more.
 */
static void assert_healthy(struct monitored *run, int most_dumps)
{
    let_run(run, 3 * QUIET_TIME / 2);
    await_incidents(run, "");
    for (int64_t time = 4 * SECOND; most_dumps && time < clock_now() - run->started_at; time *= 2)
        most_dumps++;
    ck_assert_int_le(run->dumps, most_dumps);
}

static void next_step(const struct monitored *run)
{
    ck_assert_int_eq(kill(run->target.pid, SIGUSR1), 0);
}

/* Checks that the incidents are still `wanted`, and unless it is NULL, that the last one `says`. */
static void finish(struct monitored *run, const char *wanted, const char *says)
{
    kill(run->daemon.pid, SIGTERM);
    struct result result = child_finish(&run->daemon);
    kill(run->target.pid, SIGKILL);
    ck_assert_msg(result.status == 0, "%s", result.err);
    ck_assert_msg(strcmp(list_incidents(run), wanted) == 0, "%s: %.2000s", run->command,
                  result.err);
    assert_lacks(result.err, "already traced");
    assert_lacks(result.err, "cannot dump");
    if (!says)
        return;
    const char *text = test_read_file(run->last_path);
    assert_contains(text, says);
    assert_contains(result.err, strrchr(run->last_path, '/'));
    const char *json_path =
        test_format("%.*s.json", (int)(strlen(run->last_path) - strlen(".txt")), run->last_path);
    json_auto_t *dump = json_load_file(json_path, 0, NULL);
    ck_assert_int_eq(dumped_number(dump, "processes.0.pid"), run->target.pid);
    if (strstr(json_path, "-stall.")) {
        const char *top = test_format("STALL: thread %ld ", dumped_number(dump, "stall.tid"));
        ck_assert_msg(strncmp(text, top, strlen(top)) == 0, "%.300s", text);
        ck_assert_double_ge(json_number_value(dumped_at(dump, "stall.waited_seconds")), 0.3);
    }
}

static void await_and_finish(struct monitored *run, const char *wanted, const char *says)
{
    await_incidents(run, wanted);
    let_run(run, QUIET_TIME);
    finish(run, wanted, says);
}

struct example {
    const char *command, *options, *incidents, *says;
};

/* Side by side, since nearly all the time goes on waiting for the daemon's checks. */
static void check_examples(const struct example *examples, size_t count, int64_t quiet_time)
{
    struct monitored *runs = test_keep(calloc(count, sizeof *runs));
    for (size_t i = 0; i < count; i++)
        runs[i] = start(examples[i].command, examples[i].options, false);
    for (size_t i = 0; i < count; i++)
        await_incidents(&runs[i], examples[i].incidents);
    let_run(runs, quiet_time);
    for (size_t i = 0; i < count; i++)
        finish(&runs[i], examples[i].incidents, examples[i].says);
}

TEST(each_kind_of_deadlock_or_abandoned_lock_is_saved_once)
{
    static const struct example examples[] = {
        {"locking two", "--stop all", "d", "DEADLOCK among 2 threads"},
        {"locking refused", "", "d", "priority-inheriting"},
        {"locking exited", STALL, "a", "mutex plain"},
        {"incidents interrupted", "", "d", "mutex guard"},
        {"incidents two_at_once", "", "dd", "DEADLOCK"},
        {"blocked_on crossed_flocks", STALL " --children", "d", NULL},
        {"false_alarms upgrade", "", "d", "no thread is left"},
        {"incidents late_cycle", "", "d", "exclusive flock lock"},
    };
    check_examples(examples, COUNT_OF(examples), QUIET_TIME);
}

TEST(each_kind_of_stall_is_saved_once)
{
    static const struct example examples[] = {
        {"incidents spinning_holder", STALL, "s", "hold_and_spin"},
        {"incidents long_reader", STALL, "s", "held by 1 reader"},
        {"locking kinds", STALL, "sss", "has waited at least"},
        {"locking timed", STALL, "s", "a timeout may end it"},
        {"blocked_on in_vfork", STALL, "s", "uninterruptibly for its vfork child"},
        {"blocked_on posix_range", STALL, "s", "POSIX lock"},
        {"incidents behind_script", STALL, "s", "exclusive flock lock"},
    };
    check_examples(examples, COUNT_OF(examples), QUIET_TIME);
}

TEST(idle_leaders_and_moving_queues_are_no_stalls)
{
    static const struct example examples[] = {
        {"incidents polling_leaders", STALL, "", NULL},
        {"incidents epoll_leaders", STALL, "", NULL},
        {"incidents queue", "--stall 1s", "", NULL},
        {"incidents unfair_queue", "--stall 1s", "", NULL},
        {"incidents file_queue", "--stall 1s", "", NULL},
    };
    check_examples(examples, COUNT_OF(examples), 4 * QUIET_TIME);
}

TEST(waits_that_a_handler_or_a_free_thread_can_end_are_no_incidents)
{
    static const struct example examples[] = {
        {"false_alarms self-pipe", "", "", NULL},
        {"false_alarms flock-alarm", "", "", NULL},
        {"false_alarms fork", "--children", "", NULL},
        {"false_alarms upgrade-and-consumer", "", "", NULL},
    };
    check_examples(examples, COUNT_OF(examples), 2 * QUIET_TIME);
}

IDLE_TEST(a_pool_that_waits_for_no_lock_is_never_dumped)
{
    struct monitored run = start("incidents idle_pool", STALL, false);
    let_run(&run, 2 * QUIET_TIME);
    assert_healthy(&run, 0);
    finish(&run, "", NULL);
}

static void check_pipe_pool(const char *options, int most_dumps)
{
    struct monitored run = start("incidents pipe_pool", options, false);
    assert_healthy(&run, most_dumps);
    next_step(&run);
    await_and_finish(&run, "d", "mutex guard");
}

IDLE_TEST(a_pool_on_a_pipe_is_dumped_seldom_and_its_deadlock_is_still_found)
{
    check_pipe_pool("", 3);
}

/* One worker reads the pipe with a lock held. That dump doesn't advance the pipe's back-off. */
IDLE_TEST(looking_for_stalls_costs_a_pool_on_a_pipe_one_more_dump)
{
    check_pipe_pool(STALL, 4);
}

IDLE_TEST(an_idle_leader_is_dumped_once_and_is_a_stall_when_it_hangs)
{
    struct monitored run = start("incidents leaders", STALL, false);
    assert_healthy(&run, 1);
    next_step(&run);
    await_and_finish(&run, "s", "waits for a signal");
}

/* In the second step, more threads queue behind the first incident. The third brings a new one. */
static void check_three_steps(const char *command, const char *first, const char *both,
                              const char *says)
{
    struct monitored run = start(command, STALL, false);
    await_incidents(&run, first);
    next_step(&run);
    let_run(&run, QUIET_TIME);
    await_incidents(&run, first);
    next_step(&run);
    await_and_finish(&run, both, says);
}

IDLE_TEST(threads_that_pile_up_behind_a_deadlock_are_no_incident_but_a_second_deadlock_is)
{
    check_three_steps("incidents piling", "d", "dd", "\"self_locker\" waits for mutex guard");
}

IDLE_TEST(a_stall_that_clears_and_returns_is_reported_again)
{
    check_three_steps("incidents stalls_again", "s", "ss", "for mutex first, held by");
}

IDLE_TEST(a_held_lock_is_never_dumped_unless_stalls_are_asked_for)
{
    struct monitored run = start("incidents stalls_again", "", false);
    let_run(&run, 2 * QUIET_TIME);
    assert_healthy(&run, 0);
    finish(&run, "", NULL);
}

IDLE_TEST(a_lock_is_abandoned_when_its_holder_exits)
{
    struct monitored run = start("incidents holder_exits", "", false);
    assert_healthy(&run, 0);
    next_step(&run);
    await_and_finish(&run, "a", "mutex first");
}

IDLE_TEST(a_stalled_shared_mutex_is_abandoned_when_the_other_process_dies)
{
    struct monitored run = start("incidents sharer_dies", STALL, false);
    await_incidents(&run, "s");
    next_step(&run);
    await_and_finish(&run, "sa", "ABANDONED");
}

IDLE_TEST(the_same_deadlock_after_a_restart_is_a_new_incident)
{
    struct monitored run = start("locking three", "", true);
    await_incidents(&run, "d");
    kill(run.target.pid, SIGKILL);
    child_finish(&run.target);
    start_target(&run);
    await_and_finish(&run, "dd", "DEADLOCK among 3 threads");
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
    OWNED(incident_monitor) *monitor = incident_monitor_create(
        &(struct incident_monitor_options){.save = save_at_second_offer, .context = &offers});
    for (int64_t end = clock_now() + TIMEOUT; offers < 2 && clock_now() < end; usleep(20000)) {
        sampler_stop(sampler);
        incident_monitor_read_sampler(monitor, sampler);
        ck_assert(sampler_start(sampler, &error));
        incident_monitor_work(monitor);
    }
    ck_assert_int_eq(offers, 2);
}

static void wait_forever(void *context, FILE *out)
{
    (void)context;
    worker_close_descriptors(out, NULL, 0);
    pause();
}

TEST(a_worker_does_not_keep_the_daemons_lock)
{
    int held = open(".", O_RDONLY);
    ck_assert_int_eq(flock(held, LOCK_EX), 0);
    SCOPED(worker_clear) struct worker job = {0};
    ck_assert(worker_start(&job, wait_forever, NULL));
    close(held);
    SCOPED(fd_close) int wanted = open(".", O_RDONLY);
    ck_assert_int_eq(flock(wanted, LOCK_EX), 0);
    ck_assert(!worker_read(&job, 0));
}
