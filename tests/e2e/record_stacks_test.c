/* What a recording holds, against what the sampled program is known to do. */
#include <sched.h>
#include <signal.h>

#include "base/array.h"
#include "tests/harness/platform.h"
#include "tests/harness/recording.h"

/* libc's own frames have names only where its debug files are installed. */
#define WORKER "^[^[;][^;]*;[^;]+;worker;outer;middle;"

static const struct {
    const char *command, *chain;
} chains[] = {
    {"chains spin", WORKER "spin$"},
    {"chains-fp spin", WORKER "spin$"},
    {"chains doze", WORKER "doze;[^;]*sleep;.*nanosleep"},
    {"chains-fp doze", WORKER "doze;[^;]*sleep;.*nanosleep"},
    {"chains-fp epoll", WORKER "await_events;[^;]*" EPOLL_CALL},
    {"chains signal", WORKER "signal_self;[^;]*(raise|gsignal);.*;handler;spin$"},
    {"chains vdso", WORKER "read_clock(;[^;]*clock_gettime.*)?$"},
    {"chains deep", WORKER "dive;(descend;){600}spin$"},
};

TEST_EACH(call_chain_is_exact, COUNT_OF(chains))
{
    const char *folded = recording_of(target_start(chains[_i].command).pid, "--thread worker");
    assert_share(folded, chains[_i].chain, 1);
    assert_lacks(folded, "[truncated]");
}

TEST(frames_in_the_vdso_are_shown)
{
    const char *folded = recording_of(target_start("chains vdso").pid, "");
    ck_assert_int_gt(stacks_count(folded, "read_clock;[^;]*clock_gettime;[^;]*" VDSO_FRAME), 0);
}

TEST(cpp_names_are_demangled_without_parameters)
{
    assert_share(recording_of(target_start("shapes").pid, ""),
                 "^_start;.*;main;geometry::Circle<double>::grow;", 1);
}

static void read_clocks(struct child *target, double spent[3])
{
    target_nudge(target);
    char *text = child_read_line(target);
    for (int i = 0; i < 3; i++)
        spent[i] = strtod(text, &text);
}

static void check_periodic_shares(const char *options)
{
    struct child target = target_start("periodic");
    struct child recorder = recording_start(target.pid, test_format("--thread worker %s", options));
    double before[3], after[3], total = 0;
    read_clocks(&target, before);
    const char *folded = recording_finish(&recorder);
    read_clocks(&target, after);
    const char *phases[] = {";worker;first", ";worker;second", ";worker;rest"};
    for (int i = 0; i < 3; i++)
        total += after[i] - before[i];
    for (int i = 0; i < 3; i++)
        assert_share(folded, phases[i], (after[i] - before[i]) / total);
}

LONELY_TEST(shares_agree_with_the_programs_clock)
{
    check_periodic_shares("-d 2 -r 997");
}

LONELY_TEST(shares_hold_at_the_programs_own_period)
{
    check_periodic_shares("-d 4 -r 100");
}

LONELY_TEST(shares_hold_with_sampler_and_target_on_one_cpu)
{
    if (run("chrt --fifo 1 true").status != 0)
        test_skip("without real-time priority they are biased, as docs/recording.md says");
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    check_periodic_shares("-d 2 -r 499");
}

TEST(blocked_threads_are_not_stopped)
{
    struct child target = target_start("chains epoll");
    run_ok("while grep -q '^State:.R' /proc/%d/task/*/status; do :; done", target.pid);
    const char *switches = test_format("grep ctxt_switches /proc/%d/task/*/status", target.pid);
    const char *before = run_ok("%s", switches).out;
    assert_share(recording_of(target.pid, ""), "await_events", 0.5);
    ck_assert_str_eq(run_ok("%s", switches).out, before);
    ck_assert(recording_stat("stops") == 0 && recording_stat("captures.reused") > 0);
    assert_lacks(child_finish(&target).out, "woken");
}

TEST(threads_that_start_end_and_rename_are_followed_until_the_exit)
{
    struct child target = target_start("thread_lifecycle");
    struct child recorder = recording_start(target.pid, "-d 1h -r 200 --threads");
    target_nudge(&target);
    const char *folded = recording_finish(&recorder);
    long visits = stacks_count(folded, ";visit(;|$)");
    ck_assert(visits > 0 && visits < stacks_count(folded, ";transform") / 2);
    ck_assert_int_gt(stacks_count(folded, "^butterfly;.*;transform"), 0);
}

TEST_EACH(children_present_and_future_are_sampled_on_request, 2)
{
    struct child target = target_start("family");
    struct child recorder = recording_start(target.pid, _i ? "--children" : "");
    target_nudge(&target);
    const char *folded = recording_finish(&recorder);
    ck_assert_int_eq(stacks_count(folded, ";elder") > 0, _i);
    ck_assert_int_eq(stacks_count(folded, ";younger") > 0, _i);
}

TEST_EACH(view_options_choose_the_stacks, 6)
{
    const char *views[][2] = {
        {"--mode cpu", ";spin$"},         {"--mode wait", ";main;"},
        {"--focus middle", ";spin$"},     {"--ignore middle", ";main;"},
        {"--thread '^chains'", ";main;"}, {"--threads", "^(worker;.*;spin$|chains;_start;)"},
    };
    assert_share(recording_of(target_start("chains spin").pid, views[_i][0]), views[_i][1], 1);
}

TEST(stats_describe_the_recording)
{
    const char *folded = recording_of(target_start("chains spin").pid, "");
    ck_assert_double_eq_tol(recording_stat("samples"), stacks_count(folded, "^"), 5);
    ck_assert(recording_stat("rate_asked") == 500 && recording_stat("complete_share") == 1);
    ck_assert(recording_stat("processes") == 1 && recording_stat("threads") == 2);
    ck_assert(recording_stat("captures.stopped") + recording_stat("captures.perf") > 0);
    ck_assert(recording_stat("pause_median_us") <= recording_stat("pause_max_us"));
}

TEST_EACH(a_signal_ends_the_recording_and_keeps_the_samples, 3)
{
    struct child target = target_start("periodic");
    struct child recorder = recording_start(target.pid, "-d 1h -r 500");
    double start[3], now[3];
    read_clocks(&target, start);
    do
        read_clocks(&target, now);
    while (now[2] < start[2] + 0.1);
    kill(recorder.pid, (int[]){SIGINT, SIGTERM, SIGHUP}[_i]);
    ck_assert_int_gt(stacks_count(recording_finish(&recorder), ";worker"), 0);
    ck_assert_int_eq(child_finish(&target).status, 0);
}

/* Sampling again whenever a perf event falls short would give such stacks their share squared. */
LONELY_TEST(stacks_that_a_perf_event_cannot_hold_keep_their_share)
{
    const char *folded =
        recording_of(target_start("side_stack").pid, "-d 1 -r 997 --thread worker");
    assert_share(folded, ";worker;.*;handler", 0.5);
}
