/* The kernel shows only sp and pc of a blocked thread, which on AArch64 leaves out a leaf's caller.
 */
#include "arch/registers.h"
#include "base/array.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

static const char *const builds[] = {
    "gcc -O2 -g",
    "gcc -O0 -static",
    "clang -O2 -g -fuse-ld=lld",
#ifdef __aarch64__
    "gcc -O2 -mbranch-protection=standard -no-pie -Wl,-z,now",
#endif
};

static pid_t start(const char *build)
{
    require_compiler(build);
    run_ok("%s -D_GNU_SOURCE -pthread -o leaf_waits %s", build,
           test_source("tests/sources/leaf_waits.c"));
    pid_t pid = target_start("./leaf_waits").pid;
    run_ok("while grep -q ') R' /proc/%d/task/*/stat; do sleep 0.01; done", pid);
    return pid;
}

TEST_EACH(callers_of_a_leaf_are_found_without_a_stop, COUNT_OF(builds))
{
    require_perf();
    const char *folded = recording_of(start(builds[_i]), "--stop never --threads");
    static const char *const whole[][2] = {
        {"on_plain", "lock;_*pthread_mutex_lock"},
        {"on_recursive", "lock;_*pthread_mutex_lock"},
        {"by_jump", "(jump_to_lock;)?_*pthread_mutex_lock"},
        {"on_word", "wait_on_word;syscall$"},
        {"on_file", "lock_file;_*flock$"},
        {"in_two_places", "wait_twice;syscall$"},
        {"over_old_frames", "wait_over_buffer;syscall$"},
    };
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        long all = stacks_count(folded, test_format("^%s", whole[i][0]));
        long right = stacks_count(folded, test_format(";%s;%s", whole[i][0], whole[i][1]));
        ck_assert_msg(all && right == all, "%s in\n%s", whole[i][0], folded);
    }
    long cut =
        HAS_LINK_REGISTER ? stacks_count(folded, "^by_pointer[^;]*;\\[truncated];syscall$") : 0;
    long right = stacks_count(folded, ";by_pointer;(jump_or_wait;)?wait_on_word;syscall$");
    ck_assert_msg(cut + right && cut + right == stacks_count(folded, "^by_pointer"), "%s", folded);
}

TEST(callers_of_a_leaf_are_read_again_at_each_new_wait)
{
    const char *folded = recording_of(start("gcc -O2"), "-d 2s -r 100");
    ck_assert_msg(stacks_count(folded, "in_turns;first_turn;syscall$") > 10 &&
                      stacks_count(folded, "in_turns;second_turn;syscall$") > 10,
                  "%s", folded);
}
