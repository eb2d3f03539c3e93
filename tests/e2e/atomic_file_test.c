#include <sys/stat.h>

#include "base/atomic_file.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

TEST(a_file_is_replaced_only_on_commit)
{
    struct error error;
    run_ok("echo old >real && chmod 600 real && ln -s real link");
    for (int commits = 0; commits < 2; commits++) {
        ck_assert_str_eq(test_read_file("real"), "old\n");
        OWNED(atomic_file) *file = atomic_file_create("link", DEFFILEMODE, &error);
        fputs("new\n", file->stream);
        ck_assert(!commits || atomic_file_commit(file, &error));
    }
    ck_assert_str_eq(run_ok("cat real; stat -c %%a real; readlink link; ls -A").out,
                     "new\n600\nreal\nlink\nreal\n");
}

TEST(a_failed_write_names_the_cause)
{
    struct error error;
    OWNED(atomic_file) *file = atomic_file_create("/dev/full", DEFFILEMODE, &error);
    fputs("text", file->stream);
    ck_assert(!atomic_file_commit(file, &error));
    assert_contains(error.message, "No space left");
}
