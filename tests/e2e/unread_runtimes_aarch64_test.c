/* Runtimes whose frames are not read on this processor. */
#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

/* Each waits for its input. keytool is a Java program that needs no compiler. */
static const struct {
    const char *command, *language;
} runtimes[] = {
    {"node -e 'fs.readSync(0, Buffer.alloc(1))'", "JavaScript"},
    {"keytool -printcert", "Java"},
};

TEST_EACH(a_runtime_that_is_not_read_yet_says_so, COUNT_OF(runtimes))
{
    require_tool(runtimes[_i].command);
    pid_t pid = child_start("%s", runtimes[_i].command).pid;
    run_ok("until grep -qs '^63 0x0 ' /proc/%d/task/*/syscall; do sleep 0.2; done", pid);
    const char *warning =
        test_format("cannot read %s's frames on AArch64 yet", runtimes[_i].language);
    struct result dump = run_ok("stacktap dump %d", pid);
    assert_contains(test_format("%s%s", dump.out, dump.err), warning);
    assert_contains(run_ok("stacktap record %d -d 2s -o out.folded", pid).err, warning);
    ck_assert_int_gt(stacks_count(test_read_file("out.folded"), "read$"), 0);
}
