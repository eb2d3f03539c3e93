/* The text of perf script, as input. */
#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

static const char varied[] =
    "# cmdline : perf record -g\n#\n"
    "my pool 1  10/11  [002]  5.000001:   300 cycles:ppp: \n"
    "\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])\n"
    "\t            1200 small+0x2 (inlined)\n"
    "\t            1200 (anonymous namespace)::Box<void (int)>::operator()(int) const+0x2 (/a "
    "(b)/app (deleted))\n"
    "\t            1300 net/http.(*Client).Do (/a (b)/app (deleted))\n"
    "\t            1400 [unknown] (/lib/libc.so.6)\n"
    "\t               0 [unknown] ([unknown])\n\n"
    "tmux: server  20/20  [000]  5.100000:   9 instructions: \n"
    "\t            1500 counted_elsewhere (/bin/tmux)\n\n"
    "java  30/31  [000]  5.500001:   40 cycles:ppp: \n"
    "\t    7f0000000010 Lcom/Foo;::outer(I)V->Lcom/Bar;::inner(J)V (/tmp/perf-30.map)\n";

#define POOL                                                                       \
    "[unknown];[libc.so.6];net/http.(*Client).Do;(anonymous namespace)::Box<void " \
    "(int)>::operator();"
#define JAVA "java;com/Foo:::outer;com/Bar:::inner_[i] 40\n"

static const char *convert(const char *options)
{
    return run_ok("stacktap convert in %s -o -", options).out;
}

TEST(samples_weigh_their_periods_under_their_threads_names)
{
    test_write_file("in", varied);
    struct result result = run_ok("stacktap convert in -o -");
    ck_assert_str_eq(result.out, JAVA "my_pool_1;" POOL "small;do_read 300\n");
    assert_contains(result.err, "left out 1 sample of instructions; --event chooses");
    assert_contains(run_ok("stacktap report in").out, "340 cycles in 500 ms");
    assert_contains(run_ok("stacktap flamegraph in").out, "class=\"kernel\"");
}

TEST(labels_and_inlined_calls_serve_the_options)
{
    test_write_file("in", varied);
    ck_assert_str_eq(convert("--process 30 --mode cpu"), JAVA);
    ck_assert_str_eq(convert("--thread 'pool 1' --threads --no-inline"),
                     "my pool_1;" POOL "do_read 300\n");
    ck_assert_str_eq(convert("--event instructions"), "tmux:_server;counted_elsewhere 9\n");
    ck_assert_str_eq(convert("--event cycles"), convert(""));
    assert_contains(run("stacktap report in --event x").err, "it has cycles:ppp, instructions");
    ck_assert_str_eq(run_ok("stacktap convert in -o a.pb.gz && stacktap convert a.pb.gz -o -").out,
                     convert(""));
}

TEST(respelled_text_gives_the_same_stacks)
{
    static const char *const respellings[] = {
        "sed 's/$/\\r/' in",
        "printf '\\357\\273\\277'; tail -n +3 in",
        "sed G in",
        "tr '\\n' '\\r' <in",
        "grep . in",
        "gzip <in",
        "head -c -1 in",
        "sed 's/^\\t *//' in",
        "expand in",
        "yes '# a long header' | head -20000; cat in",
        "echo Warning:; echo 'Lost 1 chunks!'; sed '5i Check IO/CPU overload!' in",
    };
    test_write_file("in", varied);
    const char *clean = convert("");
    for (size_t i = 0; i < COUNT_OF(respellings); i++) {
        const char *out = run_ok("(%s) | stacktap convert - -o -", respellings[i]).out;
        ck_assert_msg(strcmp(out, clean) == 0, "%s gave:\n%s", respellings[i], out);
    }
}

TEST(any_field_may_be_left_out)
{
    static const char *const forms[][2] = {
        {"              dd    12  1.000000:     7 cpu-clock:              4010 f+0x1 (/dd)\n",
         "dd;f 7\n"},
        {"dd 12 1.000000: cpu-clock: 4010 f (/dd)\n", "dd;f 1\n"},
        {"pool 1    12 cycles: \n\t            4010 f\n", "pool_1;f 1\n"},
        {"pool 1    12          5 cycles: \n\t            4010 f\n", "pool_1;f 5\n"},
        {"a b \n\t            4010 f\n\nc \n\t            4010 f\n", "a_b;f 1\nc;f 1\n"},
        {"\n\t            4010 f (/a)\n\t            4020 g (/a)\n\n\n\t            4020 g (/a)\n",
         "g 1\ng;f 1\n"},
        {"             4010 f (/a)\n             4020 g (/a)\n", "f 1\ng 1\n"},
        {"a 1 [0] 1.000000: sched:sched_switch: prev_pid=1 ==> next_prio=120\n\t            4010 f "
         "(/a)\n",
         "a;f 1\n"},
        {"a 1 1.000000: 1 faults:      7f0000000000\n\t            4010 f (/a)\n", "a;f 1\n"},
        {"a 1 1.000000: PERF_RECORD_COMM: a:1/1\na 1 2.000000: c: \n\t            4010 f\n  "
         "f.c:7\n",
         "a;f (f.c:7) 1\n"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        test_write_file("in", forms[i][0]);
        ck_assert_str_eq(convert("--lines"), forms[i][1]);
    }
}

TEST(real_perf_gives_every_sample_in_each_form)
{
    if (run("timeout 20 perf record -q -N -B --no-bpf-event -g -e cpu-clock:u -c 250000 -o data -- "
            "sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'")
            .status != 0)
        test_skip("perf is missing, or may not record here");
    long samples = strtol(run_ok("perf script -i data -F tid | wc -l").out, NULL, 10);
    ck_assert_int_gt(samples, 0);
    static const struct {
        const char *options;
        long period;
    } forms[] = {{"--header --show-task-events", 250000},
                 {"-G", 250000},
                 {"-F comm,pid,tid,ip,sym", 1},
                 {"-F ip,sym,dso", 1}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct result result =
            run_ok("perf script -i data %s 2>/dev/null | stacktap report --json", forms[i].options);
        assert_contains(result.out, test_format("\"samples\": %ld,", samples * forms[i].period));
        ck_assert_str_eq(result.err, "");
    }
    assert_contains(run("perf script -i data -F comm,pid,time | stacktap report").err,
                    "has no frames");
    assert_contains(run("stacktap report data").err, "perf script -i data |");
}

TEST(generated_names_lose_only_parameters_and_a_descriptors_letter)
{
    test_write_file("in", "java 12 1.000000: 1 cycles:\n"
                          "\t    7f0000000001 LambdaForm$MH/1.invoke(La/B;)V (/tmp/perf-12.map)\n"
                          "\t    7f0000000002 JS:*f /a (x86)/b.js:1 (/tmp/perf-12.map)\n"
                          "\t    7f0000000003 (anonymous) (/tmp/perf-12.map)\n");
    ck_assert_str_eq(convert(""),
                     "java;(anonymous);JS:*f /a (x86)/b.js:1;LambdaForm$MH/1.invoke 1\n");
}
