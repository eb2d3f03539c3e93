/* Files that are no profile are refused by name, and folded text with junk in it is not. */
#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

static void assert_refused(const char *command, const char *message)
{
    struct result result = run("(%s) >in && stacktap flamegraph in", command);
    assert_contains(result.err, message);
    ck_assert_msg(result.status == 1 && !*result.out, "%s was drawn", command);
    assert_lacks(result.err, "skipped");
}

TEST(other_text_is_named)
{
    static const char *const texts[][2] = {
        {"Attaching 1 probe...\n\n@[\n    leaf+15\n]: 120\n", "stackcollapse-bpftrace.pl"},
        {"@[\n\t55d0c1a01234 leaf+15 (/a)\n]: 120\n", "stackcollapse-bpftrace.pl"},
        {"\"main\" #1 prio=5 runnable\n\tat App.f(App.java:3)\nJNI global refs: 7, weak refs: 0\n",
         "stackcollapse-jstack.pl"},
        {"goroutine 1 [running]:\nmain.f()\ncreated by main.g in goroutine 1\n",
         "a dump of goroutines"},
        {"CPU     ID    FUNCTION:NAME\n  0  1  :tick\n  a`f+0x1\n  5\n", "DTrace"},
        {"     12 read,serve,main\n      1 poll,main\n", "pt-pmp -k"},
        {"# TYPE up gauge\nup 1\n", "Prometheus"},
        {"2026-01-01 10:00:00 took 12\n2026-01-01 10:00:01 took 15\n", "mostly not stacks"},
        {"the pool is full; waiting 12\nthe pool has room 3\n\nbye\n", "mostly not stacks"},
        {"name, calls, time\nf, 1, 12\ng, 2, 15\n", "mostly not stacks"},
        {"name\tcalls\ttime\nf\t1\t12\ng\t2\t15\n", "mostly not stacks"},
        {"name,time\nf,12\ng h,i 15\n", "mostly not stacks"},
        {"limit = 5\nsize: 7\n", "mostly not stacks"},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        test_write_file("text", texts[i][0]);
        assert_refused("cat text", texts[i][1]);
    }
}

TEST(our_own_outputs_are_named)
{
    test_write_file("a", "main;work 12\n");
    assert_refused("stacktap flamegraph a", "an SVG");
    assert_refused("stacktap report a", "a report of stacktap's");
    assert_refused("stacktap diff a a", "a report of stacktap's");
    assert_refused("stacktap report a --json", "JSON");
    assert_refused("stacktap convert a --format speedscope -o -", "JSON");
    assert_refused("stacktap convert a --format callgrind -o -", "KCachegrind");
    assert_refused(test_format("stacktap dump %d", child_start("sleep 60").pid),
                   "a dump of stacktap's");
}

TEST(binary_files_are_named_with_the_command_that_reads_them)
{
    require_tool("zstd");
    run_ok("%s core seeds", test_source("scripts/fuzz-seeds"));
    assert_refused("cat seeds/plain", "stacktap dump ./in");
    assert_refused("cat seeds/packed", "stacktap dump ./in");
    assert_refused("(head -c 64 seeds/plain; head -c 300000 /dev/urandom) | zstd",
                   "is a core file");
    assert_refused("echo 'a 1' | zstd", "zstd -dc in");
    assert_refused("printf 'PERFILE2\\020\\0\\0\\0\\0\\0\\0\\0'", "perf script -i in");
    assert_refused("cat /bin/sh", "stacktap record -- in");
}

TEST(folded_text_with_junk_is_still_read)
{
    static const char *const texts[][2] = {
        {"Sampling...\nwrote it\nsome remark\nbye\nmain;work 12\n", "main;work 12\n"},
        {"Attaching 1 probe...\nmain;work 12\n", "main;work 12\n"},
        {"#0 is the first run\n#1 0x10 is another\nmain;work 12\nmain;x 1\n",
         "main;work 12\nmain;x 1\n"},
        {"remark\nidle 3\nwork 4\n", "idle 3\nwork 4\n"},
        {"std::map<int, int, less<int> >::at 3\n", "std::map<int, int, less<int> >::at 3\n"},
        {"run (a b.py:1); f (c.py:2) 3\n", "run (a b.py:1); f (c.py:2) 3\n"},
        {"2026-01-01;main 3\n", "2026-01-01;main 3\n"},
        {"my thread; 3\n", "my thread 3\n"},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        test_write_file("in", texts[i][0]);
        ck_assert_str_eq(run_ok("stacktap convert in -o -").out, texts[i][1]);
    }
}

TEST(text_with_no_callee_is_read_with_a_warning)
{
    static const char *const texts[] = {"nr_dirty 3\npgfault 7\n", "VM Periodic Task Thread 4\n",
                                        "12:worker 5\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        test_write_file("in", texts[i]);
        struct result result = run_ok("stacktap convert in -o -");
        ck_assert_str_eq(result.out, texts[i]);
        assert_contains(result.err, "no line has a callee");
    }
}

TEST(odd_names_with_no_callee_are_read_beside_a_stack)
{
    struct result result =
        run_ok("(echo 'main;work 1'; seq -f '10:%%g pool 4' 30) | stacktap convert - -o -");
    ck_assert_int_eq(count_occurrences(result.out, "\n"), 31);
    ck_assert_str_eq(result.err, "");
}
