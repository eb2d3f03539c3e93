/* Targets with a page that never comes in, or whose memory-map lock is held. */
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/fuse_mount.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"
#include "tests/harness/sick_host.h"

enum fault { PAGE_BY_SLEEPER, PAGE_BY_COMPUTER, MAP_LOCK };

struct scenario {
    enum fault fault;
    struct sick_way way;
};

struct stage {
    enum fault fault;
    struct child mount; /* for MAP_LOCK */
    struct sick_run run;
};

static const char *step(struct child *target)
{
    target_nudge(target);
    return child_read_line(target);
}

static struct stage set_up(struct scenario scenario)
{
    static const char *const modes[] = {"sleeper", "computer", "lock mnt/data"};
    struct stage stage = {.fault = scenario.fault};
    if (scenario.fault == MAP_LOCK) {
        stage.mount = fuse_mount_start();
        test_write_file("files/data", "data");
    }
    const char *program = life_events_program(WAY_DEFAULT, "targets/blocked_memory");
    stage.run = sick_run_prepare(scenario.way, test_format("%s %s", program, modes[stage.fault]));
    return stage;
}

static void block(struct stage *stage)
{
    struct child *target = &stage->run.sick;
    if (stage->fault != MAP_LOCK) {
        ck_assert_str_eq(step(target), "withheld");
        return;
    }
    fuse_mount_hang_reads(&stage->mount);
    ck_assert_str_eq(step(target), "reading");
    fuse_mount_await_request(&stage->mount);
    ck_assert_str_eq(step(target), "writing");
    const char *search =
        test_format("grep -h -A2 Name:.writer /proc/%d/task/*/status", target->pid);
    for (const char *writer; !strstr(writer = run("%s", search).out, "State:\tD");)
        if (!*writer)
            test_skip("this kernel does not wait for FUSE with the memory-map lock held");
}

static void unblock(struct stage *stage)
{
    if (stage->fault == MAP_LOCK)
        fuse_mount_recover(&stage->mount);
    else
        ck_assert_str_eq(step(&stage->run.sick), "released");
}

static const char *warning_of(const struct stage *stage)
{
    return test_format(stage->fault == MAP_LOCK ? "the memory-map lock of process %d"
                                                : "of process %d does not come in",
                       stage->run.sick.pid);
}

/* The missing pages hold no return address, so a command may well have whole stacks. */
static void assert_complete_or_warned(const struct stage *stage, const char *stacks)
{
    bool is_folded = stacks != stage->run.said;
    bool is_complete = is_folded ? stacks_count(stacks, "start_thread;compute$") >= 40 &&
                                       stacks_count(stacks, "start_thread;doze;") >= 40
                                 : strstr(stacks, " compute") && strstr(stacks, " doze") &&
                                       !strstr(stacks, "truncated");
    ck_assert_msg(is_complete || strstr(stage->run.said, warning_of(stage)), "%.3000s\n%.3000s",
                  stage->run.said, is_folded ? stacks : "");
}

static const struct scenario blocked_before[] = {
    {PAGE_BY_SLEEPER, {.command = SICK_RECORD}},
    {PAGE_BY_SLEEPER, {.command = SICK_DUMP}},
    {PAGE_BY_SLEEPER, {.command = SICK_TOP}},
    {PAGE_BY_COMPUTER, {.command = SICK_RECORD}},
    {PAGE_BY_COMPUTER, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {PAGE_BY_COMPUTER, {SICK_DUMP, RIGHTS_NO_PERF, "--stop all"}},
    {MAP_LOCK, {.command = SICK_RECORD}},
    {MAP_LOCK, {SICK_RECORD, RIGHTS_USER, NULL}},
    {MAP_LOCK, {.command = SICK_DUMP}},
    {MAP_LOCK, {SICK_TOP, RIGHTS_NO_PERF, NULL}},
};

TEST_EACH(command_ends_on_time_and_names_the_blocked_memory, COUNT_OF(blocked_before))
{
    struct stage stage = set_up(blocked_before[_i]);
    block(&stage);
    sick_run_start(&stage.run);
    assert_complete_or_warned(&stage, sick_run_finish(&stage.run));
    if (stage.fault == MAP_LOCK)
        assert_contains(stage.run.said, warning_of(&stage));
    /* These waits give way to SIGKILL, so the helpers need no recovery. */
    sick_run_await_helpers();
}

static const struct scenario blocked_during[] = {
    {PAGE_BY_COMPUTER, {SICK_RECORD, RIGHTS_NO_PERF, NULL}},
    {PAGE_BY_COMPUTER, {SICK_RECORD, RIGHTS_OURS, "--stop all"}},
    {MAP_LOCK, {.command = SICK_RECORD}},
    {MAP_LOCK, {SICK_RECORD, RIGHTS_NO_PERF, "--stop all"}},
    {MAP_LOCK, {.command = SICK_TOP}},
};

TEST_EACH(command_ends_on_time_when_memory_blocks_under_it, COUNT_OF(blocked_during))
{
    struct stage stage = set_up(blocked_during[_i]);
    sick_run_start(&stage.run);
    sick_run_await_sampling(&stage.run);
    block(&stage);
    assert_complete_or_warned(&stage, sick_run_finish(&stage.run));
    if (stage.fault == MAP_LOCK)
        assert_contains(stage.run.said, warning_of(&stage));
    sick_run_await_helpers();
}

static const struct {
    struct scenario scenario;
    int signal;
} signalled[] = {
    {{PAGE_BY_COMPUTER, {SICK_RECORD, RIGHTS_NO_PERF, "-d 1m"}}, SIGTERM},
    {{MAP_LOCK, {SICK_RECORD, RIGHTS_OURS, "-d 1m"}}, SIGTERM},
    {{PAGE_BY_COMPUTER, {SICK_DAEMON, RIGHTS_NO_PERF, NULL}}, SIGKILL},
    {{MAP_LOCK, {.command = SICK_DAEMON}}, SIGKILL},
};

TEST_EACH(signal_ends_a_command_that_waits_for_memory, COUNT_OF(signalled))
{
    struct stage stage = set_up(signalled[_i].scenario);
    block(&stage);
    sick_run_start(&stage.run);
    sick_run_await_sampling(&stage.run);
    if (stage.run.way.command == SICK_DAEMON)
        sick_run_await_text(&stage.run, warning_of(&stage));
    int number = signalled[_i].signal;
    ck_assert_int_eq(sick_run_end(&stage.run, number), number == SIGKILL ? 128 + SIGKILL : 0);
    sick_run_await_helpers();
}

static const struct scenario recovering[] = {
    {PAGE_BY_COMPUTER, {SICK_DAEMON, RIGHTS_NO_PERF, NULL}},
    {MAP_LOCK, {.command = SICK_DAEMON}},
};

TEST_EACH(daemon_goes_on_and_has_whole_stacks_again_when_memory_answers, COUNT_OF(recovering))
{
    struct stage stage = set_up(recovering[_i]);
    block(&stage);
    sick_run_start(&stage.run);
    sick_run_await_text(&stage.run, warning_of(&stage));
    sick_run_await_windows(&stage.run, 2);
    unblock(&stage);
    sick_run_await_whole_stacks(&stage.run, "start_thread;compute$");
    sick_run_finish(&stage.run);
    sick_run_await_helpers();
}

static const struct sick_way healthy[] = {
    {.command = SICK_RECORD},
    {SICK_RECORD, RIGHTS_NO_PERF, NULL},
    {.command = SICK_DUMP},
    {SICK_DAEMON, RIGHTS_USER, NULL},
};

TEST_EACH(program_that_maps_memory_all_the_time_gets_no_warning, COUNT_OF(healthy))
{
    const char *program = life_events_program(WAY_DEFAULT, "targets/blocked_memory");
    struct sick_run run = sick_run_prepare(healthy[_i], test_format("%s churn", program));
    sick_run_start(&run);
    const char *stacks = sick_run_finish(&run);
    assert_no_blockage(run.said);
    if (healthy[_i].command == SICK_DUMP)
        assert_contains(stacks, " compute ");
    else
        ck_assert_msg(stacks_count(stacks, "start_thread;compute$") >= 40, "%.3000s\n%.3000s",
                      run.said, stacks);
}

/* The share of time that the computing thread loses during a command. What a hypervisor takes
 * would look the same, so it is subtracted. */
static double share_lost(struct child *target, const char *command)
{
    int64_t start = clock_now();
    double stolen = test_stolen_seconds();
    ck_assert_str_eq(step(target), "measuring");
    run_ok("%s", command);
    double lost = strtod(step(target), NULL);
    return fmax(0,
                lost - (test_stolen_seconds() - stolen) * SECOND / (double)(clock_now() - start));
}

LONELY_TEST_EACH(computing_thread_loses_little_beside_a_held_memory_map_lock, 4)
{
    bool has_perf = _i % 2;
    if (has_perf)
        require_perf();
    struct child target =
        sick_target_start(_i / 2 ? "blocked_memory fork" : "blocked_memory protect");
    double alone = share_lost(&target, "sleep 0.5");
    double sampled =
        share_lost(&target, test_format("%sstacktap record %d -d 2s -o out.folded",
                                        has_perf ? "" : "forbid perf_event_open -- ", target.pid));
    ck_assert_msg(sampled - alone < 0.02, "it lost %.1f%%, and %.1f%% alone", 100 * sampled,
                  100 * alone);
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), "start_thread;compute$"), 0);
}
