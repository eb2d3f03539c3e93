/* JavaScript's frames, in whichever Node is first on PATH. */
#include "base/array.h"
#include "base/text.h"
#include "tests/harness/reporting.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

static pid_t start(const char *options, const char *scene)
{
    require_x86_64();
    require_tool("node");
    return target_start(
               test_format("node %s %s %s", options, test_source("tests/targets/scenes.js"), scene))
        .pid;
}

static void assert_stack_is_v8s_own(json_t *dump)
{
    json_t *thread = dumped_at(dump, "processes.0.threads.0");
    const char *frames = dumped_language_frames(thread);
    test_write_file("ours", frames);
    ck_assert_str_eq(run_ok("cut -d ' ' -f 2- ours").out, test_read_file("stack.txt"));
    ck_assert_str_eq(run_ok("cut -d ' ' -f 1 ours | sed 's/:[0-9]*//' | uniq | xargs").out,
                     "block generate next (anonymous) größe名 (anonymous) map total Cart "
                     "shop.checkOut (anonymous) crowded shapes\n");
    ck_assert(json_is_true(dumped_at(thread, "complete")));
}

static json_t *dump_when_blocked(pid_t pid)
{
    run_ok("until grep -q '^202 ' /proc/%d/syscall; do sleep 0.01; done", pid);
    return dump_of(pid, "");
}

TEST_EACH(stacks_equal_v8s_own_account, 2)
{
    assert_stack_is_v8s_own(dump_when_blocked(start(_i ? "--always-sparkplug" : "", "shapes")));
}

TEST(a_core_has_the_same_stack)
{
    require_tool("gcore");
    pid_t pid = start("", "shapes");
    dump_when_blocked(pid);
    run_ok("DEBUGINFOD_URLS= gcore -o core %d", pid);
    assert_stack_is_v8s_own(dumping_parse(run_ok("stacktap dump --json ./core.%d", pid).out));
}

/* All that load() can be doing, when it is not in Node's own code. Any call may have been inlined,
 * and then has no frame. */
#define POSSIBLE ";load(;batch)?((;red)?(;r1)?(;r2)?|(;blue)?(;b1)?((;b2)*(;b3)?|;fail))$"
#define WORK ";(batch|red|r[12]|blue|b[123]|fail)([; ].*)?$"
#define MARKED "^\\[truncated\\]|\\[unread calls\\]"

LONELY_TEST(stacks_under_load_are_whole_and_possible)
{
    const char *folded =
        recording_of(start("", "load"), test_format("-d %ld -r 999 --budget 100 --frames language",
                                                    quick_or_soak(2, 60)));
    ck_assert_str_eq(run("sed 's/ [0-9]*$//' out.folded | grep -E '" WORK "' | grep -vE '" POSSIBLE
                         "|" MARKED "'")
                         .out,
                     "");
    /* In a short run, one late sample can stand for a few percent. */
    long all = stacks_count(folded, ";load|" MARKED), marked = stacks_count(folded, MARKED);
    ck_assert_msg(100 * marked <= all * quick_or_soak(5, 1), "%ld of %ld", marked, all);
    ck_assert_int_gt(stacks_count(folded, ";r[12]$"), 0);
    ck_assert_int_gt(stacks_count(folded, ";b2$"), 0);
}

TEST(a_runaway_regex_shows_under_its_caller)
{
    pid_t pid = start("", "regex");
    const char *folded = recording_of(pid, "--mode runnable");
    ck_assert_msg(stacks_count(folded, ";regex;validate;test;(.*;)?\\[regexp\\]$") >=
                      stacks_count(folded, ";regex") * 9 / 10 + 1,
                  "%.3000s", folded);
    const char *text = run_ok("stacktap dump %d | head -n 3", pid).out;
    ck_assert(text_starts_with(text, "RUNNING"));
    assert_contains(text, "in validate (scenes.js:");
}

TEST(native_calls_stand_on_their_javascript_caller)
{
    assert_lacks(reporting_record(start("", "pack"), "-d 0.5 -r 499"), "[jit]");
    const char *mixed = run_ok("stacktap convert slow.pb.gz -o -").out;
    ck_assert_int_gt(stacks_count(mixed, ";pack;.*[dD]eflate"), 0);
    ck_assert_int_eq(stacks_count(mixed, "InterpreterEntryTrampoline.*;pack"), 0);
    assert_lacks(run_ok("stacktap convert slow.pb.gz --frames native -o -").out, ";pack;");
    assert_contains(run_ok("stacktap convert slow.pb.gz --format svg -o -").out,
                    "class=\"javascript");
}

TEST(webassembly_stands_on_its_caller)
{
    const char *folded = recording_of(start("", "assembly"), "");
    ck_assert_int_gt(stacks_count(folded, ";assembly;(.*;)?\\[wasm\\]$"), 0);
    ck_assert_int_eq(stacks_count(folded, "unread calls"), 0);
}

TEST(a_blocking_call_on_the_main_thread_leads_the_dump)
{
    pid_t pid = start("", "shell");
    run_ok("until grep -qE '^(232|281|441) ' /proc/%d/syscall; do sleep 0.01; done", pid);
    const char *text = run_ok("stacktap dump %d | head -n 3", pid).out;
    ck_assert_msg(text_starts_with(text, "BLOCKED EVENT LOOP: the main thread"), "%s", text);
    assert_contains(text, "in shell (scenes.js:");
}

TEST(a_worker_has_its_own_frames)
{
    const char *folded = recording_of(start("", "worker"), "");
    ck_assert_int_gt(stacks_count(folded, "^_*clone3?;.*;crunch"), 0);
    ck_assert_int_eq(stacks_count(folded, "^_start;.*;crunch"), 0);
}

TEST(an_idle_server_is_calm)
{
    pid_t pid = start("", "idle");
    reporting_record(pid, "-d 0.6");
    reporting_assert_healthy(reporting_json(""));
    const char *text = run_ok("stacktap dump --check %d", pid).out;
    assert_lacks(text, "BLOCKED");
    assert_lacks(text, "PILE-UP");
    assert_lacks(text, "Root cause");
}

TEST(an_unknown_version_gets_native_frames_and_one_line)
{
    test_write_file("future.c",
                    "#include <stdio.h>\n"
                    "int v8dbg_class_JSFunction__shared__SharedFunctionInfo = 32;\n"
                    "int _ZN2v88internal7Version6major_E = 99;\n"
                    "int main(void) { puts(\"ready\"); fflush(stdout); return getchar() + 1; }\n");
    run_ok("gcc -rdynamic -o future future.c");
    struct result result = run_ok("stacktap record -d 0.1 -o - %d", target_start("./future").pid);
    assert_contains(result.out, "main");
    ck_assert_int_eq(count_occurrences(result.err, "(Node 18 to 26), and this is 99.0"), 1);
}
