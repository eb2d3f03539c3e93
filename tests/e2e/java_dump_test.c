/* Dumps of a JVM that was started with no special flags. */

#include "base/array.h"
#include "base/text.h"
#include "tests/harness/javas.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

#define LONG_NAME "sleeper with a long name: ünï 名前 😀"

/* Takes out what only one side tells: folders, modules, and the numbers of generated classes. */
#define PLAIN                                                                                   \
    "sed -E 's/\\$\\$Lambda[^ ]*\\././; s,/(0x)?[0-9a-f]+\\.,.,; s, [^ ]*/, ,; s/ [^ ]*:0$//; " \
    "s/ (Native Method|Unknown Source)$//; s/ (LambdaForm[^ ]*|[^ ]*Holder)$//'"

static void assert_thread_equals_jstack(json_t *dump, const char *name, const char *heading)
{
    test_write_file("ours", dumped_language_frames(dumped_runtime_thread(dump, name)));
    const char *ours = run_ok(PLAIN " ours").out;
    const char *theirs =
        run_ok("sed -n '/^\"%s/,/^$/s/^\\tat \\(.*\\)(\\(.*\\))/\\1 \\2/p' jstack | " PLAIN,
               heading)
            .out;
    ck_assert_int_gt(count_occurrences(theirs, "\n"), 2);
    ck_assert_msg(strcmp(ours, theirs) == 0, "ours:\n%.1800s\njstack's:\n%.1800s", ours, theirs);
}

static void assert_shapes_equal_jstack(json_t *dump)
{
    static const char *const names[] = {"compiled", "deep",     "reflective",
                                        "latched",  "acceptor", "waiter"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_thread_equals_jstack(dump, names[i], names[i]);
        ck_assert(json_is_true(dumped_at(dumped_runtime_thread(dump, names[i]), "complete")));
    }
    assert_thread_equals_jstack(dump, LONG_NAME, "sleeper");
}

static const struct {
    const char *options;
    int first_release;
} ways[] = {
    {"", 8},
    {"-Xint -XX:-UseCompressedOops", 8},
    {"-Xbatch -XX:TieredStopAtLevel=1 -XX:+UseParallelGC", 8},
    {"-XX:+UnlockExperimentalVMOptions -XX:+UseZGC -XX:+PreserveFramePointer", 17},
    {"-XX:+UseCompactObjectHeaders", 25},
    {"-Xbatch -XX:-TieredCompilation -XX:+UseG1GC", 8},
};

TEST_EACH(stacks_equal_those_of_jstack, COUNT_OF(ways))
{
    if (java_release() < ways[_i].first_release)
        test_skip("this JDK lacks the option");
    pid_t pid = java_start(ways[_i].options, "shapes").pid;
    json_t *dump = dump_of(pid, "");
    run_ok("jstack %d >jstack", pid);
    assert_shapes_equal_jstack(dump);
    if (!strstr(ways[_i].options, "-Xbatch"))
        return;
    /* Else nothing above would have been about inlined calls. */
    const char *native =
        run_ok("stacktap record -d 50ms --thread compiled --frames all -o - %d", pid).out;
    assert_contains(native, "shop.Scenes.middle;shop.Scenes.inner;");
}

TEST(calls_through_c_and_back_are_whole)
{
    const char *command = java_command("", "native $PWD/libcall.so");
    run_ok("gcc -O2 -shared -fPIC %s -o libcall.so %s", java_includes(),
           test_source("tests/sources/jni_call.c"));
    const char *folded = recording_of(target_start(command).pid, "-d 100ms --thread caller");
    assert_share(folded,
                 "^_*clone3?;.*;shop.Scenes.callBack;Java_shop_Scenes_callBack;call_java;"
                 "shop.Scenes.calledBack;shop.Scenes.rest;java.lang.Thread.sleep",
                 1);
}

static void assert_deadlock(json_t *dump)
{
    ck_assert_msg(strcmp(dumped_text(dump, "verdict"), "deadlock") == 0, "%.3000s",
                  dumped_show(dumped_at(dump, "causes")));
    json_t *post = dumped_runtime_thread(dump, "post"), *scan = dumped_runtime_thread(dump, "scan");
    ck_assert_uint_eq(dumped_count(dump, "deadlocks"), 1);
    ck_assert_uint_eq(dumped_count(dump, "deadlocks.0"), 2);
    ck_assert_int_eq(dumped_number(post, "wait.holders.0.tid"), dumped_number(scan, "tid"));
    ck_assert_int_eq(dumped_number(scan, "wait.holders.0.tid"), dumped_number(post, "tid"));
}

static const struct {
    const char *scene, *phrase;
    bool jstack_finds_it;
} deadlocks[] = {
    {"monitors", " waits for the monitor of a shop.Scenes$Audit, held by", true},
    {"write-locks", " waits for a ReentrantReadWriteLock, held by", true},
    {"locks", " waits for a ReentrantLock, held by", true},
    {"notified", " waits for the monitor of a shop.Scenes$Audit, held by", false},
};

TEST_EACH(deadlocks_equal_those_of_jstack, COUNT_OF(deadlocks))
{
    pid_t pid = java_start("", deadlocks[_i].scene).pid;
    const char *theirs = run_ok("jstack %d | tee jstack", pid).out;
    if (deadlocks[_i].jstack_finds_it) {
        assert_contains(theirs, "which is held by \"scan\"");
        assert_contains(theirs, "which is held by \"post\"");
    }
    json_t *dump = dump_of(pid, "");
    assert_deadlock(dump);
    assert_thread_equals_jstack(dump, "scan", "scan\" #");
    const char *text = run("stacktap dump --check %d", pid).out;
    ck_assert(text_starts_with(text, "DEADLOCK among 2 threads"));
    assert_contains(text, deadlocks[_i].phrase);
}

/* Its waiters wake on timers, most often at first. */
TEST(every_dump_finds_a_deadlock_of_monitors)
{
    pid_t pid = java_start("", "monitors").pid;
    for (long i = 0; i < quick_or_soak(8, 500); i++)
        assert_deadlock(dump_of(pid, ""));
}

TEST(a_stopped_jvm_shows_its_deadlock)
{
    pid_t pid = java_start("", "monitors").pid;
    run_ok("sleep 0.2 && kill -STOP %d && until grep -q '^State:.T' /proc/%d/status; do :; done",
           pid, pid);
    json_t *dump = dump_of(pid, "");
    assert_deadlock(dump);
    ck_assert(text_starts_with(dumped_language_frames(dumped_runtime_thread(dump, "post")),
                               "shop.Scenes.takeBoth shop/Scenes.java:"));
}

TEST(a_core_has_the_same_stacks_and_locks)
{
    require_tool("gcore");
    /* gcore copies all that the JVM has reserved. */
    pid_t pid = java_start("-XX:CompressedClassSpaceSize=16m -XX:ReservedCodeCacheSize=16m "
                           "-XX:+UseSerialGC",
                           "shapes-and-locks")
                    .pid;
    run_ok("jstack %d >jstack && DEBUGINFOD_URLS= gcore -o core %d", pid, pid);
    json_t *dump = dumping_parse(run_ok("stacktap dump --json ./core.%d", pid).out);
    assert_shapes_equal_jstack(dump);
    assert_deadlock(dump);
}

TEST(a_jvm_in_a_container_shows_its_deadlock)
{
    if (run("unshare -rpf --mount-proc true").status != 0)
        test_skip("no PID namespace can be made here");
    struct child outer = target_start(test_format("unshare -rpf --mount-proc --kill-child %s",
                                                  java_command("-XX:-UsePerfData", "locks")));
    const char *children =
        test_read_file(test_format("/proc/%d/task/%d/children", outer.pid, outer.pid));
    assert_deadlock(dump_of((pid_t)strtol(children, NULL, 10), ""));
}

TEST(a_lock_whose_holder_has_ended_is_abandoned)
{
    const char *text = run("stacktap dump %d", java_start("", "abandoned").pid).out;
    ck_assert_msg(text_starts_with(text, "ABANDONED"), "%.2000s", text);
    assert_contains(text, " waits for a ReentrantLock");
}

TEST(a_cycle_with_a_timeout_is_no_deadlock)
{
    json_t *dump = dump_of(java_start("", "timed").pid, "");
    ck_assert_str_ne(dumped_text(dump, "verdict"), "deadlock");
    ck_assert_str_eq(dumped_text(dump, "causes.0.kind"), "cycle");
}

TEST_EACH(a_busy_lock_is_held_by_the_thread_that_is_inside_it, 2)
{
    pid_t pid = java_start("", _i ? "busy-lock" : "busy-monitor").pid;
    int held = 0;
    for (int round = 0; round < 5; round++) {
        json_t *dump = dump_of(pid, "");
        ck_assert_uint_eq(dumped_count(dump, "deadlocks"), 0);
        for (int i = 0; i < 6; i++) {
            json_t *clerk = dumped_runtime_thread(dump, test_format("clerk-%d", i));
            for (size_t j = 0; j < dumped_count(dump, "causes"); j++) {
                json_t *cause = json_array_get(dumped_at(dump, "causes"), j);
                if (dumped_number(cause, "threads.0") != dumped_number(clerk, "tid") ||
                    strcmp(dumped_text(clerk, "state"), "running") == 0)
                    continue;
                assert_contains(dumped_language_frames(clerk), "shop.Scenes.writeAudit ");
                held++;
            }
        }
    }
    ck_assert_int_gt(held, 0);
}

TEST(an_idle_jvm_is_calm_and_its_own_threads_are_one_line)
{
    pid_t pid = java_start("", "idle").pid;
    const char *text = run_ok("stacktap dump --check %d", pid).out;
    assert_contains(text, " wait in LinkedBlockingQueue.take");
    assert_contains(text, " idle threads of the JVM's own; --full shows them\n");
    static const char *const absent[] = {"Root cause", "PILE-UP",   "GC PAUSE",
                                         "to join",    "Finalizer", "[jit]"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_lacks(text, absent[i]);
    assert_contains(run_ok("stacktap dump --full --args %d", pid).out, "\"Reference Handler\"");
}

LONELY_TEST(a_pause_for_the_collector_leads_the_dump)
{
    pid_t pid = java_start("-XX:+UseSerialGC", "collect").pid;
    const char *text = "";
    for (int round = 0; round < 20 && !strstr(text, " waits for the garbage collector"); round++)
        text = run_ok("stacktap dump %d", pid).out;
    ck_assert_msg(text_starts_with(text, "GC PAUSE: "), "%.2000s", text);
    assert_contains(text, " waits for the garbage collector");
}

TEST(an_unknown_release_gets_native_frames_and_one_line)
{
    test_write_file(
        "future.c",
        "#include <stdio.h>\n"
        "int release = 99;\n"
        "struct { const char *names[3]; long is_static, offset; void *address; }\n"
        "entries[2] = {{{\"Abstract_VM_Version\", \"_vm_major_version\"}, 1, 0, &release}},\n"
        "*gHotSpotVMStructs = entries;\n"
        "int main(void) { puts(\"ready\"); fflush(stdout); return getchar() + 1; }\n");
    run_ok("gcc -rdynamic -o future future.c");
    struct result result = run_ok("stacktap dump %d", target_start("./future").pid);
    assert_contains(result.out, "main");
    ck_assert_int_eq(count_occurrences(result.err, "JDK 8 to 25, and this is 99"), 1);
}
