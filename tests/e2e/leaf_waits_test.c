/* The kernel shows only sp and pc of a blocked thread, which on AArch64 leaves out a leaf's caller.
 */
#include "arch/registers.h"
#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

static const char *const builds[] = {
    "gcc -O2",
    "gcc -O0 -static",
    "clang -O2 -fuse-ld=lld",
#ifdef __aarch64__
    "gcc -O2 -mbranch-protection=standard -no-pie -Wl,-z,now",
#endif
};

TEST_EACH(callers_of_a_leaf_are_found_without_a_stop, COUNT_OF(builds))
{
    require_compiler(builds[_i]);
    run_ok("%s -D_GNU_SOURCE -pthread -o leaf_waits %s", builds[_i],
           test_source("tests/sources/leaf_waits.c"));
    struct child target = child_start("./leaf_waits");
    child_read_line(&target);
    run_ok("while grep -q ') R' /proc/%d/task/*/stat; do sleep 0.01; done", target.pid);
    const char *folded = recording_of(target.pid, "--stop never --threads");
    static const char *const whole[][2] = {
        {"on_plain", "lock;_*pthread_mutex_lock"},
        {"on_recursive", "lock;_*pthread_mutex_lock"},
        {"by_jump", "(jump_to_lock;)?_*pthread_mutex_lock"},
        {"on_word", "wait_on_word;syscall$"},
        {"on_file", "lock_file;_*flock$"},
    };
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        long all = stacks_count(folded, test_format("^%s", whole[i][0]));
        long right = stacks_count(folded, test_format(";%s;%s", whole[i][0], whole[i][1]));
        ck_assert_msg(all && right == all, "%s in\n%s", whole[i][0], folded);
    }
    long cut =
        HAS_LINK_REGISTER ? stacks_count(folded, "^by_pointer[^;]*;\\[truncated];syscall$") : 0;
    long right = stacks_count(folded, ";by_pointer;wait_on_word;syscall$");
    ck_assert_msg(cut + right && cut + right == stacks_count(folded, "^by_pointer"), "%s", folded);
}
