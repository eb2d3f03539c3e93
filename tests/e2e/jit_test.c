#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

/* Records while `command` runs with the map's line in $line and its path in $map. The target has
 * exited by the time that names are looked up. */
static struct result record_with_map(enum way way, const char *memory, const char *command)
{
    struct child target =
        target_start(test_format("%s %s", life_events_program(way, "targets/jit"), memory));
    const char *map = test_format("/tmp/perf-%d.map", target.pid);
    struct child recorder = life_events_record(way, target.pid, "-r 500");
    run_ok("line='%s' map=%s; %s", child_read_line(&target), map, command);
    life_events_recording_of(way, target.pid, "-d 100ms");
    child_finish(&target);
    struct result result = child_finish(&recorder);
    unlink(map);
    ck_assert_msg(result.status == 0, "%s", result.err);
    result.out = test_read_file("out.folded");
    return result;
}

TEST_EACH(generated_code_is_named_in_any_memory_after_the_target_has_exited, 6)
{
    require_x86_64(); /* for the code that the target generates */
    static const char *const memories[] = {"anonymous", "memfd", "deleted"};
    struct result result =
        record_with_map(_i % 2 ? WAY_USER : WAY_DEFAULT, memories[_i / 2], "echo $line >$map");
    ck_assert_msg(stacks_count(result.out, ";call_generated;generated code$"), "%s", result.out);
    assert_lacks(result.out, "[jit]");
}

TEST_EACH(without_a_map_to_trust_generated_code_is_one_frame, 5)
{
    require_x86_64(); /* for the code that the target generates */
    static const char *const cases[][2] = {
        {"true", ""},
        {"echo $line >real; ln -s $PWD/real $map", "not a regular file"},
        {"mkfifo $map", "not a regular file"},
        {"echo $line >$map; touch -d yesterday $map", "older than the process"},
        {"echo $line >$map; chown 65534 $map", "belongs to user 65534"},
    };
    if (strstr(cases[_i][0], "chown") && geteuid() != 0)
        test_skip("only root can give a file away");
    struct result result = record_with_map(WAY_DEFAULT, "anonymous", cases[_i][0]);
    assert_contains(result.out, ";call_generated;[jit] ");
    assert_lacks(result.out, "generated code");
    assert_contains(result.err, cases[_i][1]);
}

TEST(a_containers_map_is_read_under_its_own_pid_after_it_has_gone)
{
    require_x86_64(); /* for the code that the target generates */
    if (run("unshare -mpf true").status != 0)
        test_skip("namespaces cannot be made here");
    life_events_program(WAY_DEFAULT, "targets/jit");
    struct child target = target_start("unshare -mpf sh -c 'mount -t tmpfs none /tmp; exec ./jit'");
    pid_t pid =
        (pid_t)strtol(run_ok("cat /proc/%1$d/task/%1$d/children", target.pid).out, NULL, 10);
    struct child recorder = recording_start(pid, "-r 500");
    run_ok("echo '%s' >/proc/%d/root/tmp/perf-1.map", child_read_line(&target), pid);
    recording_of(pid, "-d 100ms");
    child_finish(&target);
    assert_contains(recording_finish(&recorder), ";call_generated;generated code ");
}

TEST(node_names_its_functions_with_perf_basic_prof)
{
    require_x86_64(); /* for the code that the target generates */
    require_tool("node");
    test_write_file("hot.js",
                    "function hot(n) { let x = 0; while (n--) x ^= n; return x; }\n"
                    "for (let i = 0; ; i++) { hot(1e6); if (i == 50) console.log('ready'); }\n");
    struct child node = target_start("node --perf-basic-prof hot.js");
    char *folded = recording_of(node.pid, "--frames native");
    unlink(test_format("/tmp/perf-%d.map", node.pid));
    ck_assert_msg(stacks_count(folded, "^_start;.*;[A-Za-z]+:[*~^]?hot [^;]*hot.js"), "%.3000s",
                  folded);
}

TEST(java_names_its_methods_with_a_map_written_during_the_run)
{
    require_x86_64(); /* for the code that the target generates */
    if (run("command -v javac && command -v jcmd").status != 0)
        test_skip("no JDK is installed");
    test_write_file("Hot.java",
                    "class Hot { static volatile long sum;\n"
                    "static void hot() { for (int i = 0; i < 10000; i++) sum += i; }\n"
                    "public static void main(String[] words) { for (long i = 0; ; i++) {"
                    "hot(); if (i == 500) System.out.println(\"ready\"); } } }\n");
    struct child java =
        target_start("java -XX:+PreserveFramePointer -XX:TieredStopAtLevel=1 -Xbatch Hot.java");
    struct child recorder = recording_start(java.pid, "--frames native");
    struct result dump = run("jcmd %d Compiler.perfmap", java.pid);
    kill(java.pid, SIGTERM);
    char *folded = recording_finish(&recorder);
    if (unlink(test_format("/tmp/perf-%d.map", java.pid)) != 0)
        test_skip(test_format("this JDK writes no perf map: %s", dump.out));
    ck_assert_msg(stacks_count(folded, "Hot\\.hot\\("), "%.3000s", folded);
}
