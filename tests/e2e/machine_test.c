/* --system, and `top` with no target. */
#include <math.h>

#include "base/array.h"
#include "tests/harness/daemons.h"
#include "tests/harness/dumping.h"
#include "tests/harness/machine.h"
#include "tests/harness/require.h"
#include "tests/harness/terminal.h"

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "
#define RECORD "stacktap record --system -o out.folded --stats stats.json"

static void assert_in_order(const char *text, const char *first, const char *second)
{
    assert_contains(text, first);
    assert_contains(strstr(text, first), second);
}

TEST(a_dump_of_a_healthy_machine_names_no_cause_and_shows_no_process)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 10 0");
    machine_target(NULL, "incidents idle_pool");
    machine_target(NULL, "incidents leaders");
    machine_target(NULL, "sh -c 'echo; sleep 100 | cat | cat'");
    char *out =
        await_output(test_format("%s stacktap dump --system", machine_prefix()), "^WAITING");
    long count = count_occurrences(machine_run_ok("exec ps -e --no-headers").out, "\n") - 1;
    ck_assert_str_eq(out,
                     test_format("WAITING: no deadlock found, and no thread runs, is in D state "
                                 "or waits for a known lock\n\n"
                                 "Left out: %ld idle processes; --all shows them\n",
                                 count));
    assert_contains(machine_run_ok("stacktap dump --system --all").out, "await_job");
    ck_assert_int_eq(machine_run("stacktap dump --system --system --check").status, 0);
    machine_end();
}

TEST(a_dump_of_a_machine_leads_with_deadlocks_d_state_and_whom_others_await)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 20 1");
    machine_target(NULL, "connected ipv4 recv silent");
    machine_target(NULL, "blocked_on full_pipe");
    machine_target(NULL, "blocked_on in_vfork");
    pid_t stuck = machine_target(NULL, "locking two").pid;
    char *out = await_output(test_format("%s stacktap dump --system", machine_prefix()),
                             "D STATE.*Root cause.*Where the waits lead");
    ck_assert_msg(strstr(out, "DEADLOCK among 2 threads") == out, "%s", out);
    assert_in_order(out, "Root cause", "RUNNING: 1 of ");
    assert_in_order(out, "Where the waits lead", "\"peer\"");
    assert_in_order(out, "Left out: ", test_format("Process %d,", stuck));
    assert_lacks(out, "await_job");
    assert_lacks(out, "idle_as");
    struct result json = machine_run("stacktap dump --system --json --check");
    ck_assert_int_eq(json.status, 3);
    ck_assert_int_ge(dumped_number(dumping_parse(json.out), "left_out.idle"), 20);
    machine_end();
}

#define SHELLS(count) "for i in $(seq " #count "); do sh -c \"sleep 100; :\" & done; "

static void await_count(const char *name, int count)
{
    await_output(test_format("%s pgrep -cx %s", machine_prefix(), name),
                 test_format("^%d\n", count));
}

static void await_lock_waiter(void)
{
    await_output(test_format("%s cat /proc/locks", machine_prefix()), "-> FLOCK");
}

TEST(waits_for_children_do_not_crowd_out_the_holder_of_a_lock)
{
    machine_start(NULL);
    pid_t parent = machine_target(NULL, "sh -c '" SHELLS(80) "echo; wait'").pid;
    await_count("sleep", 80);
    pid_t holder = machine_target(NULL, "flock -F lock sh -c 'echo; exec sleep 100'").pid;
    pid_t waiter = machine_target(NULL, "sh -c 'echo; exec flock lock true'").pid;
    await_lock_waiter();
    const char *targets[] = {"--system", test_format("$(pgrep -P %d) %d", parent, waiter)};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        char *json = machine_run_ok("stacktap dump --json %s", targets[i]).out;
        json_t *processes = dumped_at(dumping_parse(json), "processes");
        int found = 0;
        for (size_t at = 0; at < json_array_size(processes); at++) {
            long pid = dumped_number(json_array_get(processes, at), "pid");
            found += pid == holder || pid == waiter;
        }
        ck_assert_msg(found == 2, "%s: %d of the two are shown", targets[i], found);
    }
    machine_end();
}

TEST(a_wait_for_a_lock_is_not_idle_though_its_holder_may_not_be_read)
{
    machine_start(NULL);
    machine_run_ok("cp \"$(command -v stacktap)\" . && touch lock && chmod a+rwx . lock");
    machine_target(NULL, "flock -F lock sh -c 'echo; exec sleep 100'");
    pid_t waiter = machine_target(NULL, AS_NOBODY "sh -c 'echo; exec flock lock true'").pid;
    await_lock_waiter();
    char *out = machine_run_ok("exec " AS_NOBODY "./stacktap dump --system").out;
    assert_contains(out, test_format("Process %d,", waiter));
    assert_contains(out, "but 1 thread waits for a lock whose holder");
    machine_end();
}

TEST(a_deadlock_is_found_among_more_processes_than_there_are_descriptors)
{
    machine_start(NULL);
    machine_target(NULL, "sh -c '" SHELLS(270) "echo; wait'");
    await_count("sleep", 270);
    machine_target(NULL, "locking two");
    struct result result = machine_run("ulimit -n 256; stacktap dump --system --check");
    ck_assert_msg(result.status == 3, "%s%s", result.out, result.err);
    assert_contains(result.out, "in want_next");
    assert_lacks(result.out, "Not read");
    machine_end();
}

TEST(a_frozen_sleeper_is_not_idle)
{
    machine_start(NULL);
    machine_target("awake", "sh -c 'echo; exec sleep 100'");
    pid_t frozen = machine_target("paused/inner", "sh -c 'echo; exec sleep 100'").pid;
    await_count("sleep", 2);
    const char *folder = machine_cgroup("paused");
    run_ok("echo 1 >%s/cgroup.freeze", folder);
    await_output(test_format("cat %s/cgroup.events", folder), "frozen 1");
    char *out = machine_run_ok("exec stacktap dump --system").out;
    assert_contains(out, test_format("Process %d,", frozen));
    assert_contains(out, folder);
    assert_contains(out, "Left out: 2 idle processes");
    machine_end();
}

TEST(processes_that_may_not_be_traced_are_counted_in_one_line)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 9 0");
    machine_run_ok("cp \"$(command -v stacktap)\" \"$(command -v crowd)\" . && chmod a+rwx .");
    machine_target(NULL, AS_NOBODY "./crowd 0 1");
    char *dump = machine_run_ok("exec " AS_NOBODY "./stacktap dump --system").out;
    assert_contains(dump, "\nNot read: 11 processes. For one, no permission to sample process 1: ");
    ck_assert_int_eq(count_occurrences(dump, "no permission"), 1);
    char *said = machine_run_ok("exec " AS_NOBODY "./" RECORD " -d 1200ms").err;
    assert_contains(said, "warning: 11 processes are left out. For one, no permission");
    ck_assert_int_eq(count_occurrences(said, "no permission"), 1);
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), "^busy;.*;crunch$"), 0);
    machine_end();
}

TEST(every_stack_of_a_machine_starts_with_its_process_and_has_its_true_time)
{
    require_perf();
    machine_start(NULL);
    machine_target(NULL, "crowd 100 1");
    char *said = machine_run_ok("exec " RECORD " -d 1s -r 100 -o out.pb.gz").err;
    char *folded = test_read_file("out.folded");
    long busy = stacks_count(folded, "^busy;_start;.*;crunch$");
    ck_assert_int_gt(busy, 50);
    ck_assert_double_eq_tol((double)stacks_count(folded, "^pool;.*;await_job;"),
                            80.0 * (double)busy, 4.0 * (double)busy);
    ck_assert_int_eq(
        stacks_count(folded, "^(sh|crowd|busy|pool|sleeper|events|reader|poller|timer);"),
        stacks_count(folded, "^"));
    ck_assert_double_eq(recording_stat("stops"), 0);
    ck_assert_double_eq(recording_stat("processes"), 103);
    /* Far fewer looks than threads times ticks. */
    ck_assert_double_lt(recording_stat("captures.reused"), 163 * recording_stat("ticks") / 3);
    assert_in_order(said, "Process, in threads on average\n", "  busy (");
    ck_assert_str_eq(run_ok("stacktap convert out.pb.gz -o -").out, folded);
    assert_contains(run_ok("stacktap convert out.pb.gz --threads --process pool -o -").out,
                    "pool;pool-worker;");
    json_t *report = dumping_parse(run_ok("stacktap report out.pb.gz --json").out);
    ck_assert_str_eq(dumped_text(report, "processes.0.name"), "busy");
    assert_contains(run_ok("stacktap diff out.pb.gz out.pb.gz -o d.svg >&2 && cat d.svg").out,
                    ">busy<");
    machine_end();
}

TEST(pid_1_is_never_stopped_even_where_perf_events_are_forbidden)
{
    machine_start("busy_threads 1");
    const char *switches = "cat /proc/1/task/*/status | grep ^voluntary";
    char *before =
        await_output(test_format("%s sh -c 'sleep 0.1; %s'", machine_prefix(), switches), ".");
    char *said = machine_run_ok("exec forbid perf_event_open -- " RECORD " -d 300ms").err;
    machine_run_ok("exec forbid perf_event_open -- stacktap dump --system");
    ck_assert_str_eq(machine_run_ok("%s", switches).out, before);
    ck_assert_double_eq(recording_stat("stops"), 0);
    assert_lacks(said, "another tracer");
    machine_target(NULL, "crowd 0 1");
    machine_run_ok("exec forbid perf_event_open -- " RECORD " -d 300ms");
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), "^busy;.*;crunch$"), 0);
    ck_assert_str_eq(machine_run_ok("%s", switches).out, before);
    assert_contains(machine_run("stacktap record --system --stop all").err,
                    "hold the whole machine");
    machine_end();
}

/* Each child lives for far less than the time between two searches. */
LONELY_TEST(short_lived_children_and_sleepers_that_wake_are_sampled)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 300 0");
    struct machine_process parent = machine_target(
        NULL,
        "sh -c 'echo; read line; for i in $(seq 12); do timeout 0.05 sha1sum /dev/zero; done; "
        "echo; read line'");
    struct machine_process sleeper =
        machine_target(NULL, "bash -c 'echo; read line; end=$((${EPOCHREALTIME/./} + 600000)); "
                             "while ((${EPOCHREALTIME/./} < end)); do :; done; echo; read line'");
    struct child recorder = machine_child("exec " RECORD " -r 200 --mode runnable");
    recording_await_start(&recorder);
    machine_run_ok("sleep 0.7");
    target_nudge(&sleeper.child);
    child_read_line(&sleeper.child);
    target_nudge(&parent.child);
    child_read_line(&parent.child);
    machine_run_ok("pkill -INT -ox stacktap");
    char *folded = recording_finish(&recorder);
    ck_assert_int_gt(stacks_count(folded, "^sha1sum;"), 70); /* of 120 */
    ck_assert_int_gt(stacks_count(folded, "^bash;"), 70);
    ck_assert_int_eq(stacks_count(folded, "^stacktap"), 0);
    machine_end();
}

TEST(a_finding_on_a_machine_names_its_process)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 20 0");
    machine_target(NULL, "slow_service lock");
    char *said = machine_run_ok("exec " RECORD " -d 1s").err;
    assert_in_order(said, "Lock contention: cache_lock is held", " That is in slow_service.\n");
    machine_end();
}

TEST(the_daemon_finds_a_pipe_deadlock_among_hundreds_of_idle_waiters)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 400 0");
    struct child daemon = machine_child("exec stacktap daemon --dir store --window 1s --system");
    daemon_await_log(&daemon, "system: sampling process 1 and 401 more");
    machine_target(NULL, "blocked_on pipe_cycle");
    daemon_await_log(&daemon, "system: deadlock in process ");
    machine_run_ok("pkill -ox stacktap");
    ck_assert_int_eq(count_occurrences(child_finish(&daemon).err, "deadlock in"), 1);
    ck_assert_int_eq(stacks_count(run_ok("stacktap convert store -o -").out, "^stacktap"), 0);
    machine_end();
}

struct row {
    double cpu, queued, blocked, faults, major_faults, children;
};

/* The last one for the process. */
static struct row row_of(const char *text, pid_t pid)
{
    const char *start = test_format("\n%7d ", pid), *line = NULL;
    for (const char *at = text; (at = strstr(at, start)); at++)
        line = at;
    struct row row;
    ck_assert_msg(line && sscanf(line, "%*d %lf %lf %lf %lf %lf %lf", &row.cpu, &row.queued,
                                 &row.blocked, &row.faults, &row.major_faults, &row.children) == 6,
                  "no row for %d in:\n%s", pid, text);
    return row;
}

LONELY_TEST(bare_top_ranks_by_cpu_queued_time_and_d_state_and_touches_nothing)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 50 0");
    pid_t crowded = machine_target("batch.service", "taskset -c 0 busy_threads 4").pid;
    pid_t blocked = machine_target(NULL, "blocked_on in_vfork").pid;
    char *out =
        machine_run_ok(
            "ASAN_OPTIONS=detect_leaks=0 exec forbid ptrace perf_event_open process_vm_readv -- "
            "stacktap top -d 1s --interval 600ms")
            .out;
    assert_in_order(out, "\nPressure  ", "\nCPUs      ");
    assert_contains(out, test_format("UNIT OR CONTAINER\n%7d ", crowded));
    assert_contains(out, "  busy_threads     batch.service\n");
    struct row row = row_of(out, crowded);
    ck_assert_msg(row.cpu > 30 && row.cpu < 105 && fabs(row.cpu + row.queued - 400) < 30, "%s",
                  out);
    ck_assert_double_eq(row_of(out, blocked).blocked, 1);
    ck_assert_double_eq(row_of(out, 1).cpu, 0);
    machine_end();
}

LONELY_TEST(bare_top_shows_page_faults_and_the_time_of_short_lived_children)
{
    machine_start(NULL);
    pid_t parent = machine_target(NULL, "bash -c 'echo; while :; do /bin/true; done'").pid;
    char *out = machine_run_ok("exec stacktap top -d 1s --interval 600ms").out;
    struct row row = row_of(out, parent);
    ck_assert_msg(row.children > 20 && row.children < 110 && row.faults > 1000, "%s", out);
    machine_end();
}

static bool first_row_has(const char *screen, const char *text)
{
    const char *row = strstr(screen, "CONTAINER\n");
    row = row ? strchr(row, '\n') + 1 : "";
    return memmem(row, strcspn(row, "\n"), text, strlen(text));
}

TEST(in_bare_top_enter_samples_a_process_and_d_dumps_it)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 5 1");
    terminal_start(machine_prefix());
    enter_command("stty -g >modes; stacktap top --interval 100ms", "CONTAINER\n[^\n]* busy");
    press("Enter", "\\(crowd busy\\).*%  crunch");
    press("Escape", "All processes.*CONTAINER\n[^\n]* busy");
    press("d", "stacktap dump [0-9]+\nRUNNING.*in crunch");
    press("Escape", "All processes");
    press("s", "by CPU\n");
    /* On a busy machine, another process may lead for one short interval. */
    while (!first_row_has(press("p", "PAUSED"), " busy"))
        press("p", "^All processes.*CONTAINER\n[^\n]* busy");
    machine_run_ok("pkill -x busy; while pgrep -r R,S -x busy; do :; done");
    press("Enter", "has exited");
    run_ok(TMUX "send-keys q");
    assert_restored();
    machine_end();
}
