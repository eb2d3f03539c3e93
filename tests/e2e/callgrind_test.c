/* Our callgrind files, as Valgrind's own reader sees them. */
#include <stdlib.h>

#include "tests/harness/recording.h"

static long cost_of(const char *file, const char *options, const char *name)
{
    struct result result =
        run_ok("callgrind_annotate --threshold=100 --auto=no %s %s | grep -F '%s' | tr -d ,",
               options, file, name);
    ck_assert_str_eq(result.err, "");
    return strtol(result.out, NULL, 10);
}

TEST(callgrind_annotate_agrees_on_self_and_total_costs)
{
    test_write_file("in.folded", "main;parse;lex;parse;(anonymous namespace)::peek "
                                 "3000\nmain;parse 1000.5\nmain;emit 5999.5\n");
    run_ok("stacktap flamegraph in.folded -o out.callgrind");
    ck_assert_int_eq(cost_of("out.callgrind", "", "PROGRAM TOTALS"), 10000);
    ck_assert_int_eq(cost_of("out.callgrind", "", ":(anonymous namespace)::peek"), 3000);
    ck_assert_int_eq(cost_of("out.callgrind", "", ":parse"), 1001);
    ck_assert_int_eq(cost_of("out.callgrind", "--inclusive=yes", ":parse"), 4001);
    ck_assert_int_eq(cost_of("out.callgrind", "--inclusive=yes", ":main"), 10000);
}

TEST(a_recording_keeps_its_totals_and_lines_in_callgrind)
{
    test_write_file("spin.c", "#include <stdio.h>\n"
                              "static void spin(void) { puts(\"ready\"); fflush(stdout);\n"
                              "    for (;;) {} }\n"
                              "int main(void) {\n"
                              "    spin(); }\n");
    run_ok("gcc -g spin.c -o spin");
    struct child target = target_start("./spin");
    char *folded = recording_of(target.pid, "-o out.callgrind");
    ck_assert_int_eq(cost_of("out.callgrind", "", "PROGRAM TOTALS"), stacks_count(folded, "."));
    ck_assert_int_eq(cost_of("out.callgrind", "--inclusive=yes", "spin.c:spin"),
                     stacks_count(folded, ";main;spin"));
    assert_contains(test_read_file("out.callgrind"),
                    test_format("calls=1 0\n5 %ld\n", stacks_count(folded, ";main;spin")));
}
