/* --unit, --container, --cgroup and --port, in every command that takes them. */
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/daemons.h"
#include "tests/harness/dumping.h"
#include "tests/harness/machine.h"
#include "tests/harness/stores.h"
#include "tests/harness/terminal.h"

#define ID "3f9a1c0be2d44b6f8a7c5e1d9b0f2a6c4e8d7b5a39281706f5e4d3c2b1a09f8e"
#define OTHER_ID "3f9a77777777777777777777777777777777777777777777777777777777777e"

/* The PIDs in a dump's targets, as "4 7". */
static const char *dumped_pids(const char *options)
{
    json_t *dump = dumping_parse(machine_run_ok("stacktap dump --json %s", options).out), *process;
    const char *pids = "";
    size_t i;
    json_array_foreach(dumped_at(dump, "processes"), i,
                       process) if (json_is_true(dumped_at(process, "target"))) pids =
        test_format("%s%s%ld", pids, *pids ? " " : "", dumped_number(process, "pid"));
    return pids;
}

static void assert_chooses(const char *options, pid_t first, pid_t second)
{
    ck_assert_str_eq(dumped_pids(options),
                     second ? test_format("%d %d", first, second) : test_format("%d", first));
}

static void assert_fails(const char *options, int status, const char *message)
{
    struct result result = machine_run("stacktap %s", options);
    ck_assert_msg(result.status == status, "%s: status %d, %s", options, result.status, result.err);
    assert_contains(result.err, message);
}

TEST(units_containers_and_cgroups_choose_their_own_processes)
{
    machine_start(NULL);
    pid_t web = machine_target("a.slice/web.service", "listener tcp 81").pid;
    pid_t worker = machine_target("a.slice/web.service/workers", "listener tcp 82").pid;
    pid_t instance = machine_target("b.slice/db@1.service", "listener tcp 83").pid;
    pid_t boxed = machine_target("b.slice/docker-" ID ".scope/web.service", "listener tcp 84").pid;
    machine_target("docker/" OTHER_ID, "listener tcp 85");
    machine_target("a.slice/web.service2", "listener tcp 86");

    assert_chooses("--unit web", web, worker);
    assert_chooses("--unit b.slice", instance, boxed);
    assert_chooses("--unit db@", instance, 0);
    assert_chooses("--container 3f9a1c", boxed, 0);
    assert_chooses("--container containerd://" ID " --unit db@1.service", instance, boxed);
    const char *folder = machine_cgroup("a.slice/web.service");
    assert_chooses(test_format("--cgroup %s/", folder), web, worker);
    assert_chooses(test_format("--cgroup %s/workers", strstr(folder, "stacktap-test-")), worker, 0);
    assert_contains(machine_run_ok("cd %s && stacktap dump --cgroup ./workers", folder).out,
                    test_format("Process %d,", worker));

    assert_fails("dump --cgroup ./none", 2, "./none is not the folder of a cgroup");
    assert_fails("dump --container 3f9a", 1, "the ids of several containers start with 3f9a");
    assert_fails("daemon --dir store --container 3f9a", 1, "several containers");
    assert_fails("record --container web", 1, "give the start of its id");
    assert_fails("top --unit wbe", 1, "no process is in the unit wbe.service");
    assert_fails("dump --unit web --cgroup /no/such", 1, "no process is in the cgroup /no/such");
    machine_end();
}

TEST(a_port_chooses_those_that_listen_on_it_and_not_their_clients)
{
    machine_start(NULL);
    pid_t tcp = machine_target(NULL, "listener tcp 8080").pid;
    machine_target(NULL, "listener client 8080");
    pid_t udp = machine_target(NULL, "listener udp 53").pid;
    pid_t apart =
        machine_target(NULL, "unshare --net sh -c 'ip link set lo up; exec listener tcp 53'").pid;
    assert_chooses("--port 8080", tcp, 0);
    assert_chooses("--port 53", udp, apart);
    if (machine_run("grep -q . /proc/net/if_inet6").status == 0)
        assert_chooses("--port 443", machine_target(NULL, "listener tcp6 443").pid, 0);
    assert_fails("dump --port 8081", 1, "no process listens on port 8081");
    assert_fails("dump --port 65536", 2, "--port takes a number from 1 to 65535");
    machine_run_ok("cp \"$(command -v stacktap)\" . && chmod a+rx .");
    assert_contains(machine_run("setpriv --reuid 65534 ./stacktap dump --port 8080").err,
                    "something listens on port 8080, but no process that we may inspect");
    machine_end();
}

/* The container's program is its PID 1, runs as another user, and has a root of its own. */
TEST(a_container_is_read_from_the_host_and_from_a_sidecar)
{
    machine_start(NULL);
    machine_run_ok("mkdir app && chmod a+rx . app");
    machine_target(
        "docker-" ID ".scope",
        "unshare --pid --fork --mount-proc --net sh -c 'mount -t tmpfs none app && cp "
        "\"$(command -v locking)\" app/ledger && exec setpriv --reuid 65534 --regid 65534 "
        "--clear-groups app/ledger two'");
    const char *commands[] = {
        "stacktap dump --container " ID,
        "nsenter --target $(pgrep -x ledger) --pid unshare --mount-proc setpriv --bounding-set "
        "-all,+sys_ptrace,+dac_override forbid perf_event_open -- stacktap dump --system"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char *out = machine_run_ok("%s", commands[i]).out;
        ck_assert_msg(strstr(out, "DEADLOCK among 2 threads") == out, "%s", out);
        assert_contains(out, "in want_next");
    }
    machine_end();
}

static struct child start_recording(const char *options)
{
    struct child recorder = machine_child("exec stacktap record %s -o out.folded", options);
    recording_await_start(&recorder);
    return recorder;
}

static void await_sampling(pid_t pid, bool is_sampled)
{
    await_output(test_format("%s sh -c 'ls -l /proc/$(pgrep -ox stacktap)/fd | grep -c /proc/%d$'",
                             machine_prefix(), pid),
                 is_sampled ? "^[1-9]" : "^0");
}

static char *end_recording(struct child *recorder)
{
    machine_run_ok("sleep 0.1; pkill -INT -ox stacktap");
    return recording_finish(recorder);
}

TEST(a_recording_follows_a_unit_through_a_restart_and_lets_go_of_what_leaves_it)
{
    machine_start(NULL);
    struct machine_process first = machine_target("web.service", "listener tcp 80");
    machine_target("db.service", "listener udp 80");
    struct child recorder = start_recording("--unit web");
    await_sampling(first.pid, true);
    machine_run_ok("sleep 0.1");
    child_finish(&first.child);
    await_sampling(first.pid, false);
    pid_t second = machine_target("web.service", "listener late 80").pid;
    await_sampling(second, true);
    machine_run_ok("sleep 0.1; echo %d >%s/cgroup.procs", second, machine_cgroup("db.service"));
    await_sampling(second, false);
    char *folded = end_recording(&recorder);
    ck_assert_int_gt(stacks_count(folded, "^tcp;_start;.*;main;"), 0);
    ck_assert_int_gt(stacks_count(folded, "^late;_start;.*;main;"), 0);
    ck_assert_int_eq(stacks_count(folded, "^udp;"), 0);
    machine_end();
}

TEST(a_recording_of_a_port_takes_in_an_old_process_that_starts_to_listen)
{
    machine_start(NULL);
    machine_target(NULL, "crowd 200 0");
    machine_target(NULL, "listener udp 80");
    struct machine_process late = machine_target(NULL, "listener late 80");
    struct child recorder = start_recording("--port 80");
    target_nudge(&late.child);
    await_sampling(late.pid, true);
    char *folded = end_recording(&recorder);
    ck_assert_int_gt(stacks_count(folded, "^late;"), 0);
    ck_assert_int_eq(stacks_count(folded, "^(udp|late);"), stacks_count(folded, "^"));
    machine_end();
}

TEST(a_restarted_server_is_soon_found_among_many_network_namespaces)
{
    machine_start(NULL);
    machine_target(NULL,
                   "sh -c 'for i in $(seq 100); do unshare --net sleep 100 & done; echo; wait'");
    await_output(test_format("%s pgrep -cx sleep", machine_prefix()), "^100");
    struct machine_process first = machine_target(NULL, "listener tcp 80");
    struct child recorder = start_recording("--port 80");
    machine_run_ok("sleep 1.5"); /* for a search, which starts the back-off */
    child_finish(&first.child);
    const char *servers[] = {"listener tcp 80", "nsenter --net --target $(pgrep -nx sleep) sh -c "
                                                "'ip link set lo up; exec listener tcp 80'"};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        pid_t pid = machine_target(NULL, servers[i]).pid;
        int64_t start = clock_now();
        await_sampling(pid, true);
        ck_assert_int_lt(clock_now() - start, 5 * SECOND);
    }
    end_recording(&recorder);
    machine_end();
}

TEST(top_finds_a_new_process_before_its_next_update)
{
    machine_start(NULL);
    pid_t first = machine_target("web.service", "listener tcp 80").pid;
    machine_child("exec stacktap top --unit web --interval 100s");
    await_sampling(first, true);
    await_sampling(machine_target("web.service", "listener udp 80").pid, true);
    machine_end();
}

TEST(a_units_name_given_for_a_process_gets_the_names_to_use)
{
    machine_start(NULL);
    machine_target("web.service", "listener tcp 80");
    machine_run_ok("stacktap record --unit web -d 200ms -o out.pb.gz");
    assert_fails("report out.pb.gz --process web", 1,
                 "has no process called web; leave --process out, or give a PID or one of: tcp\n");
    machine_end();
}

TEST(beside_a_set_the_daemon_starts_a_named_targets_stacks_with_their_process_too)
{
    machine_start(NULL);
    machine_target(NULL, "listener tcp 80");
    machine_target("web.service", "listener udp 80");
    machine_child("exec stacktap daemon --dir store --window 200ms --unit web tcp");
    char *folded = await_output("stacktap convert store --process tcp -o - 2>/dev/null", "main");
    ck_assert_int_eq(stacks_count(folded, "^tcp;"), stacks_count(folded, "^"));
    machine_end();
}

TEST(a_process_is_found_by_name_in_a_store_whose_first_window_is_damaged)
{
    OWNED(writer) *writer = store_create("store");
    for (int i = 0; i < 2; i++) {
        OWNED(profile) *window = store_window(7, store_time("2026-03-01 03:12:10") + i * SECOND,
                                              SECOND, "main;a 1\nmain;b 2");
        arrlast(window->samples).labels.process = profile_add_string(window, "nginx");
        struct error error;
        ck_assert(writer_add_window(writer, "system", window, &error));
    }
    run_ok("cp $(find store -name '*.pb.gz' | sort | tail -n 1) last.pb.gz");
    run_ok("echo damaged >$(find store -name '*.pb.gz' | sort | head -n 1)");
    ck_assert_str_eq(run_ok("stacktap convert store --process nginx -o -").out, "nginx;main;b 2\n");
    ck_assert_str_eq(run_ok("stacktap convert last.pb.gz --process nginx -o -").out,
                     "nginx;main;b 2\n");
}

TEST(the_daemon_refuses_an_option_among_its_targets)
{
    struct result result = run("timeout 5 stacktap daemon --dir store -- --unit");
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, "in OPTIONS");
}

TEST(top_shows_a_units_processes_as_the_roots_of_their_stacks)
{
    machine_start(NULL);
    machine_target("batch.service", "crowd 0 1");
    char *out = machine_run_ok("stacktap top --unit batch --mode runnable -d 500ms").out;
    assert_contains(out, "  unit batch.service\n");
    assert_contains(out, "100.0%  crunch\n");
    assert_contains(out, "100.0%  busy\n");
    machine_end();
}

TEST(the_daemon_waits_for_a_unit_and_files_its_deadlock_under_it)
{
    machine_start(NULL);
    machine_target(NULL, "listener tcp 80");
    struct child daemon =
        machine_child("exec stacktap daemon --dir store --window 200ms --unit web --system");
    daemon_await_log(&daemon, "web.service: no process matches; waiting for one");
    pid_t stuck = machine_target("web.service", "locking two").pid;
    daemon_await_log(&daemon, test_format("web.service: deadlock in process %d", stuck));
    struct child server = child_start("stacktap serve store --listen unix:socket");
    char *scrape = await_output("curl -s --unix-socket socket -o scrape.pb.gz "
                                "'http://localhost/debug/pprof/profile?seconds=1&mode=wall' && "
                                "stacktap convert scrape.pb.gz -o -",
                                "web.service;locking;");
    ck_assert_int_gt(stacks_count(scrape, "^system;tcp;_start;"), 0);
    kill(server.pid, SIGTERM);
    machine_run_ok("pkill -ox stacktap");
    ck_assert_int_eq(child_finish(&daemon).status, 0);
    char *web = run_ok("stacktap convert store --process web.service -o -").out;
    ck_assert_int_gt(stacks_count(web, "^locking;.*mutex_lock"), 0);
    ck_assert_int_eq(stacks_count(web, "^tcp;"), 0);
    char *by_name = run_ok("stacktap convert store --process tcp -o -").out;
    ck_assert_int_gt(stacks_count(by_name, "^tcp;"), 0);
    ck_assert_int_eq(stacks_count(by_name, "^tcp;"), stacks_count(by_name, "^"));
    machine_end();
}
