/* glibc's shared helpers for blocking calls, staged by their names so that any glibc will do. */
#include "tests/harness/dumping.h"

TEST(time_in_glibcs_helpers_goes_to_the_call_that_they_serve)
{
    test_write_file("p.c", "#include <stdio.h>\n"
                           "void __internal_syscall_cancel(void) { for (;;) continue; }\n"
                           "void __syscall_cancel(void) { __internal_syscall_cancel(); }\n"
                           "void fetch(void) { __syscall_cancel(); }\n"
                           "int main(void) { puts(\"ready\"); fflush(stdout); fetch(); }\n");
    run_ok("gcc -Wl,--build-id -o p p.c");
    const char *folded = recording_of(target_start("./p").pid, "-o out.pb.gz");
    ck_assert_int_gt(stacks_count(folded, ";main;fetch$"), 10);
    assert_lacks(folded, "fetch;");
    json_t *tree = dumping_parse(run_ok("stacktap report out.pb.gz --json --callers fetch").out);
    ck_assert_str_eq(dumped_text(tree, "nodes.0.name"), "fetch");
    ck_assert_str_eq(dumped_text(tree, "nodes.1.name"), "main");
    const char *all = ";main;fetch;__syscall_cancel;__internal_syscall_cancel ";
    assert_contains(run_ok("stacktap convert out.pb.gz --frames all -o -").out, all);
    test_write_file("theirs.folded", test_format("start%s1\n", all));
    assert_contains(run_ok("stacktap convert theirs.folded -o -").out, all);
}
