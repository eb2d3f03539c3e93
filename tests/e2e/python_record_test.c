/* Recordings of real Python programs. */
#include "base/array.h"
#include "tests/harness/pythons.h"
#include "tests/harness/reporting.h"
#include "tests/harness/require.h"

/* All that calls() in scenes.py can be doing. */
#define POSSIBLE "run;calls(;a1(;a2)?|;b1(;b2(;b3)?)?|;c1(;c2)?)?"

TEST_EACH(stacks_under_load_are_possible_ones, 2)
{
    if (_i)
        require_perf();
    const char *folded =
        recording_of(python_start("busy").pid,
                     test_format("-d 1.5 -r 1999 --budget 100 --thread busy --frames language %s",
                                 _i ? "--stop never" : ""));
    long all = stacks_count(folded, "."), whole = stacks_count(folded, POSSIBLE "$");
    long marked = stacks_count(folded, "(^|" POSSIBLE ";)\\[unread calls\\]$");
    ck_assert_msg(all - whole - marked <= all / 1000, "%s", folded);
    ck_assert_msg(whole > all * (_i ? 0.02 : 0.97), "%s", folded);
    ck_assert_int_gt(stacks_count(folded, "calls;b1;b2"), 0);
}

TEST(native_calls_stand_on_their_python_caller)
{
    reporting_record(python_start("packing").pid, "-d 0.5 -r 499 --thread packer");
    static const char convert[] = "stacktap convert slow.pb.gz -o - --frames %s";
    const char *mixed = run_ok(convert, "mixed").out, *native = run_ok(convert, "native").out;
    double all = (double)stacks_count(mixed, ".");
    ck_assert_double_gt(stacks_count(mixed, "<genexpr>;pack;(.*;)?deflate") / all, 0.8);
    ck_assert_int_eq(stacks_count(mixed, "_PyEval_"), 0);
    ck_assert_int_eq(stacks_count(native, ";pack;"), 0);
    ck_assert_double_gt(stacks_count(native, "_PyEval_EvalFrameDefault;.*deflate") / all, 0.8);
    ck_assert_double_gt(stacks_count(run_ok(convert, "language").out, ";pack$") / all, 0.9);
    ck_assert_str_eq(run_ok("stacktap convert slow.pb.gz -o -").out, mixed);

    assert_contains(run_ok("stacktap report slow.pb.gz --annotate '^pack$'").out,
                    "return zlib.compress(data, 9)");
    assert_contains(run_ok("stacktap convert slow.pb.gz --lines -o -").out, ";pack (scenes.py:");
    assert_contains(run_ok("stacktap convert slow.pb.gz --format svg -o -").out, "class=\"python");
    static const char *const formats[] = {"speedscope", "trace", "callgrind"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *text = run_ok("stacktap convert slow.pb.gz --format %s -o -", formats[i]).out;
        assert_contains(text, "<genexpr>");
        assert_lacks(text, "_PyEval_");
    }
}

TEST(callers_of_a_python_function_are_its_own)
{
    recording_of(python_start("held").pid, "-d 0.1 -o out.pb.gz");
    json_t *tree = dumping_parse(run_ok("stacktap report out.pb.gz --json --callers '^hold$'").out);
    ck_assert_str_eq(dumped_text(tree, "nodes.0.name"), "hold");
    assert_contains(dumped_text(tree, "nodes.1.name"), "run");
    assert_contains(dumped_show(dumped_at(tree, "nodes.1")), "threading.py");
}

TEST(functions_of_one_name_in_different_files_stay_apart)
{
    const char *folded = recording_of(python_start("namesakes").pid, "-d 0.1 --frames language");
    assert_contains(folded, ";work (one/jobs.py) ");
    assert_contains(folded, ";work (two/jobs.py) ");
    assert_contains(folded, ";work (mail.py) ");
}

TEST(code_at_a_reused_address_gets_its_own_name)
{
    recording_of(python_start("churning").pid, "-d 0.7 -r 999 --frames language");
    const char *counts =
        run_ok("grep -Ec ';out([0-9]+);in\\1 ' out.folded; "
               "grep -E ';out[0-9]+;in' out.folded | grep -Evc ';out([0-9]+);in\\1 '; true")
            .out;
    char *rest;
    ck_assert_int_gt(strtol(counts, &rest, 10), 20);
    ck_assert_int_le(strtol(rest, NULL, 10), 1);
}

TEST(waits_for_the_gil_are_blamed_on_its_holder)
{
    python_require_gil();
    reporting_record(python_start("contended").pid, "-d 1 -r 199");
    assert_contains(reporting_finding(reporting_json(""), "gil"), "by crunch (");
    const char *blamed = run_ok("stacktap convert slow.pb.gz --mode blame -o -").out;
    ck_assert_int_gt(stacks_count(blamed, ";crunch"), stacks_count(blamed, ".") / 2);
    assert_contains(run_ok("stacktap convert slow.pb.gz --threads -o -").out, "cruncher-2;");
}

static const char *const healthy[] = {"idle", "busy", "packing"};

TEST_EACH(a_healthy_python_program_gets_no_finding, COUNT_OF(healthy))
{
    reporting_record(python_start(healthy[_i]).pid, "-d 0.6");
    reporting_assert_healthy(reporting_json(""));
}

TEST(python_is_followed_through_exec_and_fork)
{
    run_ok("stacktap record -r 499 --frames language -o out.folded -- sh -c 'exec %s %s forks' "
           "</dev/null",
           python_program(), test_source("tests/targets/scenes.py"));
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), "forks;in_child$"), 20);
}

TEST(a_thread_is_followed_into_a_subinterpreter)
{
    run_ok("stacktap record -r 499 --frames language -o out.folded -- %s %s nests </dev/null",
           python_program(), test_source("tests/targets/scenes.py"));
    const char *folded = test_read_file("out.folded");
    ck_assert_int_gt(stacks_count(folded, ";nests$"), 20);
    ck_assert_int_gt(stacks_count(folded, "^\\[unread calls\\];<module>[^;]*;nested$"), 50);
}

TEST(page_faults_say_that_they_lack_python_frames)
{
    require_perf();
    assert_contains(run_ok("stacktap record --event faults -o out.folded -- %s -c \"import time; "
                           "time.sleep(0.05); b'x' * (30 << 20); time.sleep(0.05)\"",
                           python_program())
                        .err,
                    "page faults have no Python frames");
}

TEST(the_daemon_keeps_python_frames_of_sleepers_across_windows)
{
    run_ok("stacktap daemon -p %d --dir store --window 200ms & "
           "until [ $(find store -name '*.pb.gz' | wc -l) -ge 4 ]; do sleep 0.1; done; "
           "kill $! && wait",
           python_start("held").pid);
    const char *folded = run_ok("stacktap convert store --thread holder -o -").out;
    ck_assert_int_gt(stacks_count(folded, "run;hold;"), 3);
    ck_assert_int_eq(stacks_count(folded, "run;hold;"), stacks_count(folded, "."));
}
