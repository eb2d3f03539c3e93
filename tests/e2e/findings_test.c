/* What `record` and `report` say of slow programs, and that they say nothing of healthy ones. */
#include "base/array.h"
#include "base/text.h"
#include "tests/harness/reporting.h"
#include "tests/harness/require.h"

static pid_t start(const char *scene)
{
    return target_start(test_format("slow_service %s", scene)).pid;
}

/* The share of the stacks in a list that have the function. */
static double share_with(json_t *stacks, const char *function)
{
    double share = 0;
    size_t i;
    json_t *entry;
    json_array_foreach(stacks, i, entry) if (strstr(dumped_show(dumped_at(entry, "stack")),
                                                    test_format("\"%s\"", function))) share +=
        dumped_real(entry, "share");
    return share;
}

static const struct {
    const char *command, *options;
} queues[] = {
    {"slow_service lock", ""},
    {"slow_service lock-running", ""},
    {"slow_service lock-running", "--stop never"},
};

TEST_EACH(a_contended_lock_is_blamed_on_what_its_holder_does, COUNT_OF(queues))
{
    if (*queues[_i].options)
        require_perf();
    const char *summary = reporting_record(target_start(queues[_i].command).pid,
                                           test_format("-d 1.2 -r 299 %s", queues[_i].options));
    ck_assert_msg(text_starts_with(summary, "Lock contention: cache_lock is held "), "%s", summary);
    const char *text = reporting_finding(reporting_json(""), "lock");
    assert_contains(text, "by cache_put → write_audit (");
    assert_contains(text, "Next: stacktap report slow.pb.gz --locks");

    json_t *lock = dumped_at(reporting_json("--locks"), "locks.0"),
           *holders = dumped_at(lock, "holders");
    ck_assert_str_eq(dumped_text(lock, "name"), "cache_lock");
    ck_assert_double_gt(dumped_real(lock, "waited_seconds"), 4 * 1.2);
    ck_assert_double_gt(share_with(dumped_at(lock, "waiters"), "cache_put"), 0.99);
    double known = 1 - share_with(holders, "[no known holder]");
    ck_assert_double_gt(known, 0.4);
    ck_assert_double_eq_tol(share_with(holders, "write_audit") / known, 0.72, 0.18);
    ck_assert_double_lt(share_with(holders, "outside_lock"), 0.02);

    const char *blamed = run_ok("stacktap convert slow.pb.gz --mode blame -o -").out;
    ck_assert_double_eq_tol(stacks_count(blamed, "write_audit") / (double)stacks_count(blamed, "."),
                            share_with(holders, "write_audit"), 0.01);
}

static pid_t start_in_container(const char *scene)
{
    if (run("unshare -rpf true").status != 0)
        test_skip("no PID namespace can be made here");
    struct child outer =
        target_start(test_format("unshare -rpf --kill-child slow_service %s", scene));
    return (pid_t)strtol(
        test_read_file(test_format("/proc/%d/task/%d/children", outer.pid, outer.pid)), NULL, 10);
}

TEST(a_holder_in_a_container_is_found)
{
    assert_contains(reporting_record(start_in_container("lock"), "-d 0.6 -r 299"),
                    "by cache_put → write_audit (waiting in usleep)");
}

TEST(a_number_that_only_looks_like_an_owner_blames_nobody)
{
    reporting_record(start_in_container("arena"), "-d 0.3");
    assert_contains(run_ok("stacktap report slow.pb.gz --locks").out,
                    "Held by\n    100.0%  [no known holder]\n");
}

TEST(waits_with_no_known_holder_are_shown_as_such)
{
    const char *summary = reporting_record(start("readers"), "-d 0.6");
    assert_contains(summary, "table_lock keeps ");
    assert_contains(summary, "in write_table; its holder is not known.");
    assert_contains(run_ok("stacktap report slow.pb.gz --locks").out,
                    "Held by\n    100.0%  [no known holder]\n");
    ck_assert(text_starts_with(run_ok("stacktap convert slow.pb.gz --mode blame -o -").out,
                               "[no known holder] "));
}

TEST(findings_and_the_summary_follow_the_filters)
{
    pid_t pid = start("lock");
    const char *summary = reporting_record(pid, "-d 0.6 --thread idler");
    assert_lacks(summary, "cache_");
    assert_contains(summary, " samples of 10 threads over ");
    reporting_record(pid, "-d 0.6");
    reporting_finding(reporting_json("--mode wait"), "lock");
    reporting_finding(reporting_json("--thread worker"), "lock");
    reporting_assert_healthy(reporting_json("--mode cpu"));
    reporting_assert_healthy(reporting_json("--ignore cache_put"));
    run_ok("stacktap convert slow.pb.gz --mode cpu -o cpu.pb.gz");
    assert_contains(run("stacktap report cpu.pb.gz --locks").err, "was saved with --mode");
}

LONELY_TEST(time_in_page_faults_is_kernel_time_with_kernel_frames)
{
    pid_t pid = start("faults");
    reporting_record(pid, "-d 0.7");
    const char *text = reporting_finding(reporting_json(""), "kernel");
    assert_contains(text, " page faults a second");
    assert_contains(text, ", under churn_buffers");
    assert_contains(text, test_format("Next: stacktap record %d -d 10s --kernel", pid));

    require_root();
    require_perf();
    if (run("head -n 1 /proc/self/stack && grep -qv '^0000' /proc/kallsyms").status != 0)
        test_skip("the kernel hides its frames");
    for (int streams = 0; streams < 2; streams++) {
        const char *folded =
            recording_of(pid, streams ? "--kernel --mode cpu --stop never" : "--kernel --mode cpu");
        ck_assert_int_gt(stacks_count(folded, "touch_pages;.*page_fault.*_\\[k\\]"),
                         stacks_count(folded, ".") / 4);
        ck_assert_int_eq(stacks_count(folded, "_\\[k\\];.*touch_pages|hrtimer_interrupt;.*perf_"),
                         0);
    }
}

TEST(growing_memory_is_reported_and_page_faults_show_where)
{
    pid_t pid = start("leak");
    reporting_record(pid, "-d 1.5");
    json_t *report = reporting_json("");
    assert_contains(reporting_finding(report, "memory"), "--event faults");
    ck_assert_double_gt(dumped_real(report, "resources.rss_end_bytes"),
                        3 * dumped_real(report, "resources.rss_start_bytes"));

    require_perf();
    const char *summary = reporting_record(pid, "-d 1.5 --event faults");
    assert_contains(summary, "not an allocation profile");
    ck_assert(recording_stat("stops") == 0);
    report = reporting_json("");
    double faults = dumped_real(report, "samples");
    ck_assert_double_eq_tol(faults / dumped_real(report, "resources.minor_faults"), 1, 0.05);
    const char *folded = run_ok("stacktap convert slow.pb.gz -o -").out;
    ck_assert_double_eq_tol(stacks_count(folded, "remember_session;touch_pages") / faults, 0.75,
                            0.15);
    run_ok("stacktap convert slow.pb.gz --ignore remember_session -o part.pb.gz");
    assert_lacks(run_ok("stacktap report part.pb.gz").out, "Memory grew");
    assert_contains(run("stacktap record %d --event faults --mode cpu", pid).err,
                    "--mode divides time");
}

TEST(the_start_of_a_burst_of_faults_gets_no_more_than_its_share)
{
    require_perf();
    const char *folded = recording_of(start("floods"), "-d 3.4 --event faults");
    double all = (double)stacks_count(folded, ".");
    ck_assert_double_lt(stacks_count(folded, "start_burst") / all, 0.15);
    ck_assert_double_gt(stacks_count(folded, "remember_session") / all, 0.5);
}

TEST(children_that_were_there_at_the_start_are_no_growth)
{
    struct child parent = target_start("sh -c 'dd if=/dev/zero bs=64M count=1 | { head -c 1 "
                                       ">/dev/null; slow_service none 4<&0 <&3; }' 3<&0");
    reporting_record(parent.pid, "-d 0.6 --children");
    json_t *report = reporting_json("");
    ck_assert_double_gt(dumped_real(report, "resources.rss_start_bytes"), 64e6);
    reporting_assert_healthy(report);
}

static const char *const stalls[] = {"stall-running", "stall-waiting", "stall-locked"};

TEST_EACH(stalls_are_listed_as_episodes_and_can_be_cut_out, COUNT_OF(stalls))
{
    struct child target = target_start(test_format("slow_service %s", stalls[_i]));
    struct child recorder = child_start("stacktap record %d -d 3.7 -o slow.pb.gz", target.pid);
    recording_await_start(&recorder);
    target_nudge(&target);
    ck_assert_int_eq(child_finish(&recorder).status, 0);
    const char *text = reporting_finding(reporting_json(""), "spike");
    assert_contains(text, "3 episodes of up to ");
    assert_contains(text, "rebuild_index (");
    reporting_finding(reporting_json(_i ? "--mode wait" : "--mode runnable"), "spike");
    reporting_assert_healthy(reporting_json(_i ? "--mode runnable" : "--mode wait"));

    json_t *timeline = reporting_json("--timeline");
    ck_assert_int_eq(dumped_count(timeline, "episodes"), 3);
    ck_assert_double_eq_tol(dumped_count(timeline, "steps") * dumped_real(timeline, "step_seconds"),
                            3.7, 0.1);
    double first = dumped_real(timeline, "episodes.0.start");
    for (int i = 0; i < 3; i++) {
        json_t *episode = dumped_at(timeline, test_format("episodes.%d", i));
        ck_assert_str_eq(dumped_text(episode, "function"), "rebuild_index");
        ck_assert_double_eq_tol(dumped_real(episode, "start"), first + 1.2 * i, 0.1);
        ck_assert_double_eq_tol(dumped_real(episode, "seconds"), 0.3, 0.1);
    }
    static const char cut[] = "stacktap convert slow.pb.gz --since +%fs --until +%fs -o -";
    ck_assert_int_ge(stacks_count(run_ok(cut, first, first + 0.2).out, "rebuild_index"), 16);
    ck_assert_int_eq(stacks_count(run_ok(cut, first + 0.5, first + 1).out, "rebuild_index"), 0);
}

static const char *const healthy[] = {"leader-accepts", "leader-waits", "bursts",
                                      "phases",         "buffer",       "prefork"};

TEST_EACH(a_healthy_program_gets_no_finding, COUNT_OF(healthy))
{
    reporting_record(start(healthy[_i]), _i < 3 ? "-d 0.6" : "-d 1.6 --children");
    reporting_assert_healthy(reporting_json(""));
}
