#include "base/scope.h"
#include "flamegraph/label.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

/* The demangler says what each function is called without its parameters. */
TEST(every_function_of_the_cxx_library_loses_its_arguments_and_keeps_its_name)
{
    run_ok("nm -D --defined-only $(g++ -print-file-name=libstdc++.so) | "
           "sed -n 's/.* [TW] \\(_Z[NS][^@]*\\).*/\\1/p' >symbols && c++filt <symbols >full");
    char *full = test_read_file("full"), *bare = run_ok("c++filt -p <symbols").out;
    int count = 0;
    for (; *full; count++) {
        SCOPED(pointer_free) char *label = label_shorten(strsep(&full, "\n"));
        SCOPED(pointer_free) char *function = label_shorten(strsep(&bare, "\n"));
        if (strchr(label, ',') || !strstr(label, function))
            ck_abort_msg("'%s' stands for '%s'", label, function);
    }
    ck_assert_int_gt(count, 1000);
}
