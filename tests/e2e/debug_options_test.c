#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/stripped.h"

#define RECORD "stacktap record -d 100ms -r 200 -o - --stats stats.json"

/* By --stats; 0 if the module is not listed. */
static double unnamed_share(const char *build_id)
{
    json_auto_t *stats = json_load_file("stats.json", 0, NULL);
    json_t *list = json_object_get(stats, "unnamed");
    ck_assert(json_is_array(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *module = json_array_get(list, i);
        if (strcmp(json_string_value(json_object_get(module, "build_id")), build_id) == 0)
            return json_real_value(json_object_get(module, "share"));
    }
    return 0;
}

TEST(summary_names_the_stripped_module_and_its_remedy_works)
{
    const char *id = stripped_build("");
    struct child target = target_start("bin/app");
    struct result bare = run_ok(RECORD " %d", target.pid);
    assert_lacks(bare.out, "hidden_wait");
    assert_contains(bare.err, test_format("100.0%% of samples pass through app (build id %s)", id));
    assert_contains(bare.err, "--debug-dir");
    ck_assert_double_eq(unnamed_share(id), 1);

    struct result named = run_ok(RECORD " %d --debug-dir bin --debug-dir .", target.pid);
    assert_contains(named.out, ";main;hidden_wait;");
    assert_lacks(named.err, id);
    assert_lacks(named.err, "warning");
    ck_assert_double_eq(unnamed_share(id), 0);
}

TEST(system_debug_files_can_be_left_out)
{
    struct child target = target_start("secret");
    struct result result = run_ok("STACKTAP_SYSTEM_DEBUG_DIR= " RECORD " %d", target.pid);
    assert_contains(result.out, ";libc.so.6+0x");
    assert_contains(result.err, "pass through libc.so.6 (build id ");
}

static const char *const jailers[] = {
    "unshare -r --root=jail /app",
    "unshare -rm sh -c 'mount --bind jail jail && cd jail && PATH=$PATH:/sbin pivot_root . . && "
    "exec ./app'",
};

TEST_EACH(targets_own_root_is_searched_after_it_has_exited, COUNT_OF(jailers))
{
    if (run("unshare -rm true").status != 0)
        test_skip("namespaces are forbidden here");
    const char *id = stripped_build("-static");
    const char *folder = test_format("jail/usr/lib/debug/.build-id/%.2s", id);
    run_ok("mkdir -p %s && mv bin/app jail && mv kept.debug jail/x && ln -s /x %s/%s.debug", folder,
           folder, id + 2);
    struct child target = target_start(jailers[_i]);
    struct child recorder = recording_start(target.pid, "-r 1000");
    /* A few ticks wake the recorder's threads a few times each. */
    run_ok("until [ $(cat /proc/%d/task/*/status | awk '/^voluntary/ {n += $2} END {print n}') -gt "
           "50 ]; do :; done",
           recorder.pid);
    kill(target.pid, SIGKILL);
    child_finish(&target);
    assert_contains(recording_finish(&recorder), ";main;hidden_wait;");
}

TEST(unusable_options_are_refused_before_sampling)
{
    static const struct {
        const char *environment, *option, *message;
    } cases[] = {
        {"", "--debug-dir missing", "'missing': No such file"},
        {"DEBUGINFOD_URLS=", "--debuginfod", "DEBUGINFOD_URLS names no server"},
        {"DEBUGINFOD_URLS=file:///none PATH=/none", "--debuginfod", "install the package"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result result = run("%s '%s' record %s -- /bin/true", cases[i].environment,
                                   test_built("stacktap"), cases[i].option);
        ck_assert_int_eq(result.status, 2);
        assert_contains(result.err, cases[i].message);
    }
}

/* The server cannot be told to bind loopback alone, so it gets a network that has nothing else. */
TEST(debuginfod_server_is_asked_only_with_the_option)
{
    if (run("unshare -rn ip link set lo up").status != 0)
        test_skip("network namespaces are forbidden here");
    const char *id = stripped_build("");
    test_write_file(
        "serve.sh",
        "set -e; ip link set lo up; mkdir served; mv kept.debug served\n"
        "export no_proxy='*' DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=\n"
        "debuginfod -p 8002 -d :memory: -c 1 -F served >server.log 2>&1 & server=$!\n"
        "mkfifo in out; bin/app 0<>in 1<>out & target=$!\n"
        "trap 'kill -KILL $server $target' EXIT; read ready <out\n"
        "export DEBUGINFOD_URLS=http://127.0.0.1:8002\n"
        "until DEBUGINFOD_CACHE_PATH=$PWD/probe debuginfod-find debuginfo $1; do\n"
        "    kill -0 $server; rm -rf probe; sleep 0.05\n"
        "done\n"
        "record() { stacktap record -d 100ms $target \"$@\"; }\n"
        "record -o without.folded; test ! -e cache\n"
        "record -o with.folded --debuginfod 2>with.said\n"
        "export DEBUGINFOD_URLS=http://127.0.0.1:8003 DEBUGINFOD_CACHE_PATH=$PWD/empty\n"
        "record -o refused.folded --debuginfod 2>refused.said\n");
    run_ok("STACKTAP_SYSTEM_DEBUG_DIR= unshare -rn sh serve.sh %s", id);
    assert_lacks(test_read_file("without.folded"), "hidden_wait");
    assert_contains(test_read_file("with.folded"), ";main;hidden_wait;");
    assert_lacks(test_read_file("with.said"), "warning");
    assert_contains(test_read_file("refused.said"), "check DEBUGINFOD_URLS");
    assert_contains(test_read_file("refused.folded"), "app+0x");
}
