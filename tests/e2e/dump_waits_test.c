/* What `stacktap dump` says of waits in the kernel. The scenarios are in targets/blocked_on.c. */
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/dumping.h"
#include "tests/harness/life_events.h"
#include "tests/harness/platform.h"

static pid_t start(const char *scenario)
{
    return target_start(test_format("blocked_on %s", scenario)).pid;
}

static json_t *dump_scenario(const char *scenario, const char *kind)
{
    return dump_when_waiting(start(scenario), "", "waiter", kind);
}

static json_t *wait_of(json_t *dump, const char *name)
{
    return dumped_at(dumped_thread(dump, name), "wait");
}

static long id_of(json_t *dump, const char *name)
{
    return dumped_number(dumped_thread(dump, name), "tid");
}

static void assert_held_by(json_t *dump, const char *waiter, const char *holder)
{
    json_t *wait = wait_of(dump, waiter);
    ck_assert_msg(dumped_count(wait, "holders") == 1, "%s", dumped_show(wait));
    ck_assert_int_eq(dumped_number(wait, "holders.0.pid"), id_of(dump, holder));
}

/* For waits in several processes, which begin in no certain order. */
static json_t *dump_until(pid_t pid, const char *path, size_t count)
{
    for (int64_t end = clock_now() + 10 * SECOND;;) {
        json_t *dump = dump_of(pid, "");
        if (json_array_size(dumped_at(dump, path)) == count)
            return dump;
        ck_assert_msg(clock_now() < end, "%s is not %zu long: %s", path, count, dumped_show(dump));
    }
}

static void need_namespaces(void)
{
    if (geteuid() != 0 || run("unshare -npf --mount-proc ip link set lo up").status != 0)
        test_skip("making namespaces needs root");
}

static const struct {
    const char *scenario, *kind, *phrase;
    bool is_timed;
    const char *holder, *detail;
} single_waits[] = {
    {"full_pipe", "pipe", "to write to a full pipe", false, "peer", NULL},
    {"own_fifo", "pipe", "to read from the empty FIFO /", false, "waiter", NULL},
    {"unopened_fifo", "pipe", "for the other end of FIFO fifo to be opened", false, NULL, NULL},
    {"inherited_flock", "file_lock", "for a shared flock lock on /", false, "peer", " took it"},
    {"posix_range", "file_lock", "for an exclusive POSIX lock on /", false, "peer", "POSIX"},
    {"ofd_range", "file_lock", "for an exclusive OFD lock on /", false, "peer", "OFD"},
    {"tcp_peer", "socket", "to receive on a TCP socket to 127.0.0.1:", true, "peer", NULL},
    {"unix_peer", "socket", "to receive on a Unix socket to server.sock", true, "peer", NULL},
    {"in_accept", "socket", "to a TCP socket listening on 127.0.0.1:", true, NULL, NULL},
    {"in_epoll", "poll", "in " EPOLL_CALL " on 20 descriptors", false, NULL, "and 8 more"},
    {"in_poll", "poll", "in " POLL_CALL " on 1 descriptor", true, NULL,
     "to read: TCP socket listening"},
    {"in_select", "poll", " on 1 descriptor", false, NULL, "to read: TCP socket listening"},
    {"one_child", "child", "for a child", false, "peer", NULL},
    {"in_vfork", "disk", "uninterruptibly for its vfork child", false, "peer", NULL},
    {"in_sleep", "sleep", "in a sleep of 50.0 s", true, NULL, NULL},
    {"until_a_time", "sleep", "in a sleep until a set time", true, NULL, " s to go"},
    {"on_udp", "socket", "to receive on a UDP socket at 127.0.0.1:", true, NULL, NULL},
    {"on_terminal", "terminal", "to read from terminal /dev/pts/", true, NULL, NULL},
    {"in_sigwait", "signal", "for SIGUSR1", false, NULL, NULL},
};

TEST_EACH(a_wait_is_described_with_its_holder_and_no_other_process, COUNT_OF(single_waits))
{
    __typeof__(single_waits[0]) expected = single_waits[_i];
    pid_t pid = start(expected.scenario);
    json_t *dump = dump_when_waiting(pid, "", "waiter", expected.kind);
    json_t *wait = wait_of(dump, "waiter");
    assert_contains(dumped_text(wait, "phrase"), expected.phrase);
    ck_assert_int_eq(json_is_true(dumped_at(wait, "timed")), expected.is_timed);
    ck_assert_str_ne(dumped_text(dump, "verdict"), "deadlock");
    if (expected.detail)
        assert_contains(dumped_show(dumped_at(wait, "details")), expected.detail);
    ck_assert_uint_eq(dumped_count(wait, "holders"), expected.holder != NULL);
    if (expected.holder) {
        /* The child of a vfork() names itself only after its parent has begun to wait. */
        const char *kind = strcmp(expected.holder, "peer") == 0 ? "signal" : expected.kind;
        assert_held_by(dump_when_waiting(pid, "", expected.holder, kind), "waiter",
                       expected.holder);
    }
}

TEST(the_child_of_a_vfork_is_not_said_to_hold_anything)
{
    pid_t pid = start("in_vfork");
    dump_when_waiting(pid, "", "waiter", "disk");
    assert_contains(run_ok("stacktap dump %d", pid).out, "; the child is ");
}

TEST(a_wait_for_any_child_lists_them_all)
{
    json_t *wait = wait_of(dump_scenario("any_child", "child"), "waiter");
    ck_assert_str_eq(dumped_text(wait, "call"), "waitid");
    ck_assert_uint_eq(dumped_count(wait, "holders"), 2);
}

TEST(a_stuck_pipeline_is_followed_to_its_last_command)
{
    pid_t shell = target_start("sh -c 'yes | tr y n | blocked_on in_sleep; true'").pid;
    dump_when_waiting(shell, "", "tr", "pipe");
    pid_t first = (pid_t)id_of(dump_when_waiting(shell, "", "yes", "pipe"), "yes");
    json_t *dump = dump_until(first, "causes.0.behind", 2);
    assert_held_by(dump, "yes", "tr");
    assert_held_by(dump, "tr", "waiter");
    ck_assert_int_eq(dumped_number(dump, "causes.0.threads.0"), id_of(dump, "waiter"));
}

TEST(stacktap_and_its_workers_are_not_blamed_for_a_pipe_that_they_inherit)
{
    run_ok("mkfifo fifo");
    pid_t writer = child_start("sleep 100 >fifo").pid, reader = child_start("cat fifo").pid;
    dump_when_waiting(reader, "", "cat", "pipe");
    const char *text = run_ok("exec stacktap dump %d --json 3>fifo", reader).out;
    json_auto_t *dump = json_loads(text, 0, NULL);
    ck_assert_uint_eq(dumped_count(wait_of(dump, "cat"), "holders"), 1);
    ck_assert_int_eq(dumped_number(wait_of(dump, "cat"), "holders.0.pid"), writer);
}

TEST(crossed_file_locks_are_a_deadlock)
{
    json_t *dump = dump_until(start("crossed_flocks"), "deadlocks.0", 2);
    ck_assert_str_eq(dumped_text(dump, "verdict"), "deadlock");
    assert_held_by(dump, "waiter", "peer");
    assert_held_by(dump, "peer", "waiter");
    assert_contains(dumped_text(wait_of(dump, "waiter"), "on"), "/second.lock");
}

TEST(no_thread_is_blamed_for_a_pipe_just_because_its_process_has_the_other_end)
{
    ck_assert_uint_eq(dumped_count(dump_scenario("own_pipe", "pipe"), "causes"), 0);
}

TEST(a_cycle_of_pipes_is_shown_even_where_it_is_not_certain)
{
    json_t *dump = dump_until(start("pipe_cycle"), "causes.0.threads", 2);
    bool is_certain = strcmp(dumped_text(dump, "verdict"), "deadlock") == 0;
    ck_assert_str_eq(dumped_text(dump, "causes.0.kind"), is_certain ? "deadlock" : "cycle");
}

/* In a namespace, where no stranger can be taken for an orphan that has the pipes. */
TEST(a_cycle_of_pipes_is_a_deadlock)
{
    need_namespaces();
    test_write_file("cycle.sh", "blocked_on pipe_cycle >/dev/null &\n"
                                "while stacktap dump --check $! >said; do :; done\n");
    run_ok("timeout -s KILL 10 unshare -pf --kill-child --mount-proc sh cycle.sh");
    assert_contains(test_read_file("said"), "DEADLOCK among 2");
    assert_contains(test_read_file("said"), "to read from an empty pipe");
}

static const char *const contained[][2] = {{"one_child", "child"},
                                           {"tcp_peer", "socket"},
                                           {"unix_peer", "socket"},
                                           {"posix_range", "file_lock"}};

TEST_EACH(holders_are_found_inside_pid_and_network_namespaces, COUNT_OF(contained))
{
    need_namespaces();
    struct child outer = target_start(
        test_format("unshare -npf --kill-child sh -c 'ip link set lo up && exec blocked_on %s'",
                    contained[_i][0]));
    assert_held_by(dump_when_waiting(outer.pid, "", "waiter", contained[_i][1]), "waiter", "peer");
}

static const char *const resumed[][3] = {{"in_sleep", "sleep", "clock_nanosleep"},
                                         {"in_poll", "poll", POLL_CALL}};

TEST_EACH(a_stopped_process_is_called_so_and_its_call_is_known_once_resumed, COUNT_OF(resumed))
{
    pid_t pid = start(resumed[_i][0]);
    json_t *before = dump_when_waiting(pid, "", "waiter", resumed[_i][1]);
    if (strcmp(test_read_file(test_format("/proc/%ld/wchan", id_of(before, "waiter"))), "0") == 0)
        test_skip("this kernel gives every wchan as 0, so a resumed call stays unknown");
    kill(pid, SIGSTOP);
    life_events_await_state(pid, 'T');
    ck_assert_str_eq(dumped_text(dump_when_waiting(pid, "", "waiter", "stopped"), "verdict"),
                     "stopped");
    kill(pid, SIGCONT);
    json_t *wait = wait_of(dump_when_waiting(pid, "", "waiter", resumed[_i][1]), "waiter");
    ck_assert_str_eq(dumped_text(wait, "call"), resumed[_i][2]);
}

TEST(a_traced_process_waits_for_its_tracer)
{
    json_t *dump = dump_scenario("traced", "stopped");
    ck_assert_str_eq(dumped_text(dumped_thread(dump, "waiter"), "state"), "traced");
    assert_held_by(dump, "waiter", "peer");
}

TEST(a_spinning_thread_waits_for_nothing)
{
    json_t *dump = dump_of(start("spin"), "");
    ck_assert_str_eq(dumped_text(dump, "verdict"), "running");
    ck_assert(json_is_null(wait_of(dump, "waiter")));
}
