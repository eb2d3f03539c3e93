/* What a target notices of being sampled, by its own evidence. See docs/safety.md. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/machine.h"
#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "base/scope.h"
#include "target/live/proc.h"
#include "tests/harness/emulation.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

#define NO_PERF "forbid perf_event_open --"
#define DD "dd if=/dev/zero of=/dev/null bs=4M count=%ld"
#define DD_BLOCKS real_or_emulated(4000, 100)

static struct child start_under(const char *wrapper, pid_t pid, const char *options)
{
    struct child recorder =
        child_start("%s stacktap record %d -o out.folded --stats stats.json --budget 100 %s",
                    wrapper, pid, options);
    recording_await_start(&recorder);
    return recorder;
}

static char *record_under(const char *wrapper, pid_t pid, const char *options)
{
    struct child recorder = start_under(wrapper, pid, options);
    return recording_finish(&recorder);
}

static pid_t *threads_of(pid_t pid)
{
    return proc_list(AT_FDCWD, test_format("/proc/%d/task", pid));
}

/* Every stop is one. A thread that only computes makes no others. */
static long voluntary_switches(pid_t pid, const char *name)
{
    SCOPED(array_free) pid_t *tids = threads_of(pid);
    long total = 0;
    array_each(tid, tids) {
        const char *status = test_read_file(test_format("/proc/%d/status", *tid));
        if (strstr(status, test_format("Name:\t%s\n", name)))
            total += strtol(proc_field(status, "voluntary_ctxt_switches"), NULL, 10);
    }
    return total;
}

static const struct {
    const char *wrapper, *options;
    bool needs_perf;
} settings[] = {
    {"", "", true},
    {"", "--stop never", true},
    {NO_PERF, "", false},
    {"forbid perf_event_open process_vm_readv --", "", false},
    {"", "--stop all", false},
};

LONELY_TEST_EACH(sensitive_calls_are_undisturbed, COUNT_OF(settings))
{
    if (settings[_i].needs_perf)
        require_perf();
    struct child target = target_start("sensitive");
    /* A first stop may cut a write that was never seen blocked, so the slow reader starts
     * only once the sampler has read /proc for some ticks. */
    struct child recorder = start_under(
        settings[_i].wrapper, target.pid,
        test_format("-r 1000 -d %ldms %s", quick_or_soak(real_or_emulated(1200, 6000), 10000),
                    settings[_i].options));
    while (strtol(proc_field(test_read_file(test_format("/proc/%d/io", recorder.pid)), "syscr"),
                  NULL, 10) < 2000)
        usleep(1000);
    target_nudge(&target);
    const char *folded = recording_finish(&recorder), *report = child_finish(&target).out;

    assert_contains(report, "signalled:");
    if (!machine_can_restart_calls && !settings[_i].needs_perf) {
        /* A thread is spared from its first failed call on, unless all are to be stopped. */
        long failed = (long)recording_stat("failed_calls");
        ck_assert_msg(failed || !strstr(report, "EINTR"), "not counted:\n%s", report);
        ck_assert_int_le(failed, *settings[_i].options ? LONG_MAX : 4);
        return;
    }
    ck_assert_int_eq(recording_stat("failed_calls"), 0);
    /* Timeouts end late under emulation. And without perf events, a moving transfer is spared for
     * a CPU time that suits real machines. */
    if (is_emulated()) {
        assert_lacks(report, "EINTR");
        assert_lacks(report, settings[_i].needs_perf ? "short" : "stuck_write: short");
        ck_assert_int_gt(recording_stat(settings[_i].needs_perf ? "captures.perf" : "stops"), 20);
        return;
    }
    ck_assert_msg(!strchr(report, ' '), "the target suffered:\n%s", report);
    ck_assert_int_gt(stacks_count(folded, "wait_repeatedly;in_semop;"), 500);
    ck_assert_int_gt(stacks_count(folded, "wait_repeatedly;work_then_epoll(;|$)"), 500);
    ck_assert_int_eq(recording_stat("cut_transfers"), 0);
    if (settings[_i].needs_perf) {
        ck_assert_int_gt(recording_stat("captures.perf"), 0);
    } else {
        ck_assert_int_gt(recording_stat("stops"), 20);
        ck_assert_int_gt(recording_stat("restarted_calls"), 0);
    }
}

static void stop_naively(pid_t tid)
{
    int status;
    ck_assert(ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0);
    ck_assert(ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0);
    ck_assert(waitpid(tid, &status, __WALL) == tid);
    ptrace(PTRACE_DETACH, tid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
}

TEST(naive_stops_disturb_every_sensitive_call)
{
    struct child target = target_start("sensitive");
    target_nudge(&target);
    SCOPED(array_free) pid_t *tids = threads_of(target.pid);
    for (int round = 0; round < 200; round++, usleep(1000))
        array_each(tid, tids)
            stop_naively(*tid);
    const char *report = child_finish(&target).out;
    static const char *const damage[] = {
        "epoll_wait: EINTR stretched",
        "epoll_pwait: EINTR stretched",
        "sigtimedwait: EINTR stretched",
        "semop: EINTR",
        "semtimedop: EINTR stretched",
        "recv: EINTR stretched",
        "stuck_write: short",
        "drained_write: short",
        "drained_send: short",
        "alternating: EINTR",
        "restless: EINTR",
    };
    for (size_t i = 0; i < COUNT_OF(damage); i++)
        assert_contains(report, damage[i]);
}

static long signals_received(struct child *target)
{
    target_nudge(target);
    return strtol(child_read_line(target), NULL, 10);
}

TEST_EACH(queued_signals_all_arrive_in_order, 2)
{
    struct child target = target_start("signal_queue");
    struct child recorder =
        start_under(NO_PERF, target.pid, _i ? "-r 1000 -d 1h --stop all" : "-r 1000 -d 1h");
    long enough =
        signals_received(&target) + quick_or_soak(real_or_emulated(100000, 3000), 1000000);
    while (signals_received(&target) < enough)
        usleep(20000);
    kill(recorder.pid, SIGTERM);
    recording_finish(&recorder);
    ck_assert_str_eq(child_finish(&target).out, "0 lost, 0 out of order\n");
    ck_assert_int_gt(recording_stat("stops"), 50);
}

static void assert_free(pid_t pid)
{
    SCOPED(array_free) pid_t *tids = threads_of(pid);
    ck_assert_int_gt(arrlen(tids), 1);
    array_each(tid, tids) {
        const char *status = test_read_file(test_format("/proc/%d/status", *tid));
        assert_contains(status, "TracerPid:\t0\n");
        assert_lacks(status, "State:\tt");
        assert_lacks(status, "State:\tT");
    }
}

TEST(killing_the_sampler_leaves_no_thread_stopped_and_loses_no_signal)
{
    struct child target = target_start("signal_queue");
    uint64_t seed = 1;
    long kills = quick_or_soak(40, 1000);
    for (long i = 0; i < kills; i++) {
        struct child recorder =
            start_under(NO_PERF, target.pid, i % 2 ? "-r 5000 --stop all" : "-r 5000");
        for (long before = voluntary_switches(target.pid, "receiver");
             voluntary_switches(target.pid, "receiver") == before;)
            usleep(200);
        usleep((useconds_t)(random_fraction(&seed) * 15000));
        kill(recorder.pid, SIGKILL);
        ck_assert_int_eq(child_finish(&recorder).status, 128 + SIGKILL);
        assert_free(target.pid);
    }
    ck_assert_str_eq(child_finish(&target).out, "0 lost, 0 out of order\n");
}

TEST(dd_gets_no_short_read_when_attached_to)
{
    require_perf();
    long blocks = 4000; /* an emulator fills memory about as fast as its host does */
    struct child dd = child_start("env LC_ALL=C " DD, blocks);
    /* Its start-up is user code, which under emulation is long enough to decide how it is read. */
    run_ok("until [ $(sed -n 's/^syscw: //p' /proc/%d/io) -ge %ld ]; do sleep 0.01; done", dd.pid,
           real_or_emulated(1, 300));
    record_under("", dd.pid, "-r 1000 -d 1m");
    assert_contains(child_finish(&dd).err, test_format("%ld+0 records in", blocks));
    ck_assert_int_gt(recording_stat("captures.perf"), 30);
}

TEST(dd_gets_no_short_read_when_launched)
{
    require_perf();
    assert_contains(
        run_ok("LC_ALL=C stacktap record -r 1000 -o out.folded --stats stats.json -- " DD,
               DD_BLOCKS)
            .err,
        test_format("%ld+0 records in", DD_BLOCKS));
    ck_assert_int_gt(recording_stat("captures.perf"), 30);
}

LONELY_TEST(cut_transfers_are_counted_and_warned_of_where_perf_is_forbidden)
{
    const char *said =
        run_ok("LC_ALL=C " NO_PERF " stacktap record -o out.folded --stats stats.json -- " DD,
               DD_BLOCKS)
            .err;
    assert_contains(said, "records in");
    long short_reads = strtol(strchr(said, '+') + 1, NULL, 10);
    ck_assert_int_gt(short_reads, 0);
    ck_assert_int_eq(recording_stat("cut_transfers"), short_reads);
    assert_contains(said, test_format("stops cut short %ld of", short_reads));
    assert_contains(said, "perf events would avoid that");
}

TEST(a_dump_owns_up_to_each_call_that_it_makes_fail)
{
    struct child target = target_start("brief_waits");
    long warned = 0;
    for (int left = machine_can_restart_calls ? 10 : 100; left && warned < 2; left--) {
        const char *warning =
            strstr(run_ok(NO_PERF " stacktap dump %d", target.pid).err, "stops made ");
        warned += warning ? strtol(warning + strlen("stops made "), NULL, 10) : 0;
    }
    ck_assert_int_eq(strtol(child_finish(&target).out, NULL, 10), warned);
    ck_assert_int_eq(warned == 0, machine_can_restart_calls);
}

TEST(stop_never_causes_no_stop)
{
    require_perf();
    pid_t pid = target_start("busy_threads 1").pid;
    recording_of(pid, "--stop all");
    long switches = voluntary_switches(pid, "busy");
    ck_assert_int_gt(switches, 10);
    ck_assert_int_gt(stacks_count(recording_of(pid, "--stop never"), "work;heavy;spin$"), 30);
    ck_assert_int_eq(voluntary_switches(pid, "busy"), switches);
    ck_assert_int_eq(recording_stat("stops"), 0);
}

TEST(stop_all_stops_clean_waits_and_leaves_sensitive_ones)
{
    struct child target = target_start("sensitive");
    pid_t pid = target.pid;
    recording_of(pid, "-d 50ms");
    long clean = voluntary_switches(pid, "listener"), fragile = voluntary_switches(pid, "semop");
    const char *folded = recording_of(pid, "--stop all");
    /* With a link register, only a stop finds a leaf's caller that was called through a pointer. */
    ck_assert_int_gt(stacks_count(folded, HAS_LINK_REGISTER ? "sem(timed)?op" : "in_semop;"), 30);
    ck_assert_int_eq(voluntary_switches(pid, "semop"), fragile);
    ck_assert_int_gt(voluntary_switches(pid, "listener"), clean + 30);
    child_finish(&target); /* so that it removes its semaphores */
}

TEST(thread_that_lives_in_the_kernel_is_not_stopped_for_its_epilogues)
{
    require_perf();
    const char *folded = recording_of(target_start("epilogues").pid, "-r 2000");
    ck_assert_int_eq(recording_stat("stops"), 0);
    ck_assert_int_gt(stacks_count(folded, "pop_much$"), 0);
    assert_lacks(folded, "[truncated]");
}

TEST(stop_never_is_refused_where_perf_is_forbidden)
{
    struct result result = run(NO_PERF " stacktap record %d --stop never -o out.folded",
                               target_start("busy_threads 1").pid);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "--stop never needs perf events, but perf events ");
    ck_assert_int_ne(access("out.folded", F_OK), 0);
}

/* The first three settings: by default, with --stop never, and by ptrace alone. */
LONELY_TEST_EACH(sixteen_busy_threads_on_two_cpus_get_the_rate_and_true_shares, 3)
{
    if (settings[_i].needs_perf)
        require_perf();
    long seconds = quick_or_soak(1, 5);
    const char *folded =
        record_under(settings[_i].wrapper, target_start("busy_threads 16").pid,
                     test_format("-d %ld --thread busy %s", seconds, settings[_i].options));
    ck_assert_double_gt(recording_stat("rate_achieved"), 0.85 * 99);
    double samples = stacks_count(folded, "work;(heavy|light)");
    ck_assert_double_eq_tol(samples / (16.0 * 99 * seconds), 1, 0.1);

    /* One reading stands for all the ticks that its thread spent queued, which vary. */
    double readings = (recording_stat("captures.stopped") + recording_stat("captures.perf")) / 2;
    ck_assert_double_eq_tol(stacks_count(folded, "work;heavy") / samples, 0.75,
                            4 * sqrt(0.75 * 0.25 / readings));
}
