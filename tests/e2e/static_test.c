/* The static program, alone in a root that has nothing else but /proc. */
#include <signal.h>
#include <unistd.h>

#include "tests/harness/daemons.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"

/* The test's own directory becomes the root, so that the harness finds the files. */
static const char *jail(bool has_proc)
{
    const char *program = test_built("stacktap-static");
    if (access(program, X_OK) != 0)
        test_skip("a build with sanitizers has no static program");
    if (geteuid() != 0 || run("mkdir proc && unshare --mount-proc=proc true").status != 0)
        test_skip("needs root, and mount namespaces");
    run_ok("cp '%s' stacktap", program);
    return test_format("unshare %s --root=. /stacktap", has_proc ? "--mount-proc=/proc" : "");
}

TEST(static_program_records_draws_reports_and_dumps_in_an_empty_root)
{
    const char *stacktap = jail(true);
    struct child target = target_start("chains spin");
    run_ok("%s record %d -d 200ms -r 500 -o out.pb.gz -o out.folded", stacktap, target.pid);
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), ";outer;middle;spin"), 0);
    run_ok("%s flamegraph out.pb.gz -o out.svg && xmllint --noout out.svg", stacktap);
    assert_contains(test_read_file("out.svg"), "middle");
    assert_contains(run_ok("%s report out.pb.gz --callers '^spin$'", stacktap).out, "middle");
    assert_contains(run_ok("%s dump %d", stacktap, target.pid).out, "middle");
    assert_contains(run_ok("%s top %d -d 200ms", stacktap, target.pid).out, "spin");
}

TEST(static_daemon_fills_a_store_that_the_static_server_serves)
{
    const char *stacktap = jail(true);
    struct child target = target_start(test_format("./%s spin", daemon_alias("chains", "static")));
    const char *name = test_format("static%d", getpid());
    struct child daemon =
        child_start("%s daemon --dir store --window 100ms -r 200 --budget 50 %s", stacktap, name);
    daemon_await_log(&daemon, test_format("sampling process %d", target.pid));
    daemon_await_windows(name, 2);
    assert_lacks(daemon_end(&daemon, SIGTERM), "cannot");
    assert_contains(run_ok("%s report store", stacktap).out, "middle");

    struct server server = server_start(test_format("%s serve store", stacktap));
    assert_contains(server_get(&server, "/", 200).body, "<html");
    server_stop(&server);
}

TEST(static_server_takes_localhost_and_refuses_other_names)
{
    const char *stacktap = jail(true);
    writer_destroy(store_create("store"));
    struct child server = child_start("%s serve store --listen localhost:0 2>&1", stacktap);
    assert_contains(child_read_line(&server), "at http://localhost:");
    struct result result = run("%s serve store --listen db1.invalid:0", stacktap);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "give an IP address");
}

TEST(static_program_finds_groups_and_users_in_the_plain_files)
{
    const char *stacktap = jail(true);
    struct child target = target_start("chains spin");
    const char *daemon =
        test_format("%s daemon --dir store --group tappers %d", stacktap, target.pid);
    assert_contains(run("%s", daemon).err, "there is no group 'tappers'");

    run_ok("mkdir etc && printf 'root:x:0:\\ntappers:x:4242:\\n' >etc/group");
    struct child started = child_start("%s", daemon);
    daemon_await_log(&started, test_format("sampling process %d", target.pid));
    daemon_end(&started, SIGTERM);
    ck_assert_str_eq(run_ok("stat -c %%g store").out, "4242\n");

    run_ok("echo 'keeper:x:0:0::/:' >etc/passwd");
    assert_contains(run("unshare --mount-proc --root=. -S 4243 -G 4243 /stacktap report store").err,
                    "belongs to keeper");
}

TEST(static_program_says_what_top_and_debuginfod_lack)
{
    const char *stacktap = jail(true);
    struct child target = target_start("chains spin");
    const char *screen =
        run_ok("TERM=xterm LC_ALL=C.UTF-8 script -qec '%s top %d -d 200ms' /dev/null", stacktap,
               target.pid)
            .out;
    assert_contains(screen, "the output is plain text");
    assert_contains(screen, "spin");
    assert_contains(
        run("DEBUGINFOD_URLS=file:///none %s dump %d --debuginfod", stacktap, target.pid).err,
        "cannot run debuginfod-find");
}

TEST(missing_proc_is_named_as_the_cause)
{
    const char *stacktap = jail(false);
    static const char *const needy[] = {"$$",     "record -- /stacktap",   "dump $$",
                                        "top $$", "daemon --dir store $$", "serve . --listen 0"};
    for (size_t i = 0; i < sizeof needy / sizeof *needy; i++) {
        struct result result = run("timeout 10 %s %s", stacktap, needy[i]);
        ck_assert_int_eq(result.status, 1);
        assert_contains(result.err, "/proc is not mounted");
    }
    struct result drawn = run_ok("echo 'main;work 1' | %s flamegraph", stacktap);
    assert_contains(drawn.out, "work");
    assert_contains(drawn.err, "warning: /proc is not mounted");
    ck_assert_str_eq(run_ok("%s record --help", stacktap).err, "");
}
