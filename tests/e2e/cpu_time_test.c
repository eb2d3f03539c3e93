/* Time on a CPU, told from time queued for one, and the resources that a recording keeps. */
#include <sched.h>
#include <signal.h>

#include "tests/harness/reporting.h"
#include "tests/harness/require.h"

static double kernel_seconds(json_t *report)
{
    return dumped_real(report, "resources.user_seconds") +
           dumped_real(report, "resources.system_seconds");
}

/* The kernel shows each of its two figures in steps of 10 ms, and at either end. */
static void assert_cpu_time_is_the_kernels(json_t *report)
{
    double truth = kernel_seconds(report);
    ck_assert_double_eq_tol(reporting_seconds("cpu"), truth, 0.05 * truth + 0.025);
}

static const char *const ways[] = {"", "--stop never", "--stop all"};

static void require_way(int way)
{
    if (way == 1)
        require_perf();
}

LONELY_TEST_EACH(a_thread_that_gets_little_of_a_cpu_is_starved, 2)
{
    require_way(_i);
    int cpu = sched_getcpu();
    target_start(test_format("taskset -c %d slow_service spin", cpu));
    struct child target =
        target_start(test_format("taskset -c %d nice -n 19 slow_service spin", cpu));
    pid_t idle = target_start("slow_service readers").pid;
    const char *summary =
        reporting_record(target.pid, test_format("%d -d 1 --ignore _table %s", idle, ways[_i]));
    ck_assert_msg(strncmp(summary, "Starved of CPU: threads were queued for 9", 41) == 0, "%s",
                  summary);
    assert_contains(summary, "Queued for a CPU (");
    json_t *report = reporting_json("");
    ck_assert_int_eq(dumped_count(report, "findings"), 1);
    assert_contains(reporting_finding(report, "starved"),
                    test_format("taskset -acp %d", target.pid));
    ck_assert_double_gt(dumped_real(report, "resources.queued_seconds"), 0.9);
    ck_assert_double_gt(reporting_seconds("queued"), 0.9);
    ck_assert_double_eq_tol(reporting_seconds("runnable --thread spinner"), 1, 0.05);
    ck_assert_double_lt(reporting_seconds("cpu --thread spinner"), 0.07);
}

LONELY_TEST_EACH(cpu_time_is_the_kernels_on_an_overloaded_machine, 3)
{
    require_way(_i);
    struct child target =
        target_start(test_format("taskset -c %d slow_service crowd", sched_getcpu()));
    reporting_record(target.pid, test_format("-d 1 %s", ways[_i]));
    assert_cpu_time_is_the_kernels(reporting_json(""));
    ck_assert_double_gt(reporting_seconds("queued"), 4);
}

/* Its bursts are too short for the hog to give way at once, so it is often seen just woken. */
LONELY_TEST(a_thread_that_has_only_just_woken_gets_no_cpu_time)
{
    int cpu = sched_getcpu();
    target_start(test_format("taskset -c %d slow_service crowd", cpu));
    struct child target =
        target_start(test_format("taskset -c %d chrt --batch 0 slow_service bursts", cpu));
    reporting_record(target.pid, "-d 1 -r 999");
    assert_cpu_time_is_the_kernels(reporting_json(""));
    const char *queued = run_ok("stacktap convert slow.pb.gz --mode queued -o -").out;
    const char *running = run_ok("stacktap convert slow.pb.gz --mode cpu -o -").out;
    ck_assert_int_gt(stacks_count(queued, ";usleep"), 200);
    ck_assert_int_lt(stacks_count(running, ";usleep"), stacks_count(queued, ";usleep") / 10);
}

/* Gives the folder, in whichever version of cgroups has the controller. */
static const char *limit_to_a_fifth(pid_t pid)
{
    const char *group =
        run("for mount in $(awk '$3 ~ /^cgroup/ { print $2 }' /proc/mounts); do "
            "test -e $mount/cpu.cfs_quota_us || grep -qsw cpu $mount/cgroup.subtree_control || "
            "continue; "
            "mkdir $mount/stacktap-test-%d && printf $mount/stacktap-test-%d; break; done",
            pid, pid)
            .out;
    if (!*group)
        test_skip("no cgroup with a CPU limit can be made here");
    run_ok("cd %s && mkdir inner && echo %d > inner/cgroup.procs && "
           "if test -e cpu.max; then echo 20000 100000 > cpu.max; else echo 20000 > "
           "cpu.cfs_quota_us; fi",
           group, pid);
    return group;
}

TEST(a_cgroups_limit_is_named_as_the_cause)
{
    require_root();
    pid_t pid = target_start("slow_service spin").pid;
    const char *group = limit_to_a_fifth(pid);
    struct result result = run("stacktap record %d -d 1.5 -o slow.pb.gz", pid);
    kill(pid, SIGKILL);
    run_ok("until rmdir %s/inner %s; do sleep 0.01; done", group, group);
    assert_contains(result.err,
                    "\nThrottled by its cgroup's CPU limit of 0.2: threads were queued");
    json_t *report = reporting_json("");
    ck_assert_int_eq(dumped_count(report, "findings"), 1);
    ck_assert_double_gt(dumped_real(report, "resources.throttled_seconds"), 0.4);
    ck_assert_double_eq_tol(reporting_seconds("cpu"), 0.3, 0.06);
}

TEST(resources_take_in_children_that_were_too_brief_to_be_read)
{
    const char *times = run_ok("stacktap record -o slow.pb.gz -- bash -c "
                               "'for i in $(seq 150); do head -c 2M /dev/zero | cksum; done "
                               ">/dev/null; times'")
                            .out;
    double truth = 0;
    for (char *minutes = strchr(times, 'm'); minutes; minutes = strchr(minutes + 1, 'm'))
        truth += strtod(minutes + 1, NULL);
    ck_assert_double_gt(truth, 0.1);
    ck_assert_double_eq_tol(kernel_seconds(reporting_json("")), truth, 0.1 * truth + 0.05);
}

TEST(a_daemons_windows_keep_their_resources)
{
    pid_t pid = target_start("slow_service leak").pid;
    run("timeout 1.6 stacktap daemon -p %d --dir store --window 400ms", pid);
    json_t *report = dumping_parse(run_ok("stacktap report store --json").out);
    double grown = dumped_real(report, "resources.rss_end_bytes") -
                   dumped_real(report, "resources.rss_start_bytes");
    ck_assert_double_gt(grown, 20e6);
    ck_assert_double_eq_tol(dumped_real(report, "resources.minor_faults") * 4096 / grown, 1, 0.1);
}
