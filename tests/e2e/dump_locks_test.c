/* What `stacktap dump` says of locks, on tests/targets/locking.c. */
#include <signal.h>

#include "arch/registers.h"
#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/life_events.h"
#include "tests/harness/platform.h"
#include "tests/harness/soak.h"

/* Most users have no debug files for the C library. */
static void hide_debug_files(void)
{
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", "", 1);
}

static pid_t start(const char *command)
{
    hide_debug_files();
    return target_start(command).pid;
}

static pid_t child_of(pid_t pid)
{
    return (pid_t)strtol(run_ok("cat /proc/%d/task/%d/children", pid, pid).out, NULL, 10);
}

static pid_t start_in_namespace(const char *command)
{
    if (run("unshare -rpf --mount-proc true").status != 0)
        test_skip("PID namespaces are forbidden here");
    return child_of(start(test_format("unshare -rpf --mount-proc --kill-child %s", command)));
}

struct expected_wait {
    const char *thread, *kind;
    const char *on;     /* NULL if it has no name */
    const char *holder; /* NULL if none may be given */
};

static void assert_wait(json_t *dump, struct expected_wait expected)
{
    json_t *thread = dumped_thread(dump, expected.thread);
    ck_assert_msg(strcmp(dumped_text(thread, "wait.kind"), expected.kind) == 0 &&
                      dumped_count(thread, "wait.holders") == (expected.holder != NULL),
                  "expected %s: %s", expected.kind, dumped_show(thread));
    if (expected.on)
        ck_assert_str_eq(dumped_text(thread, "wait.on"), expected.on);
    if (expected.holder)
        ck_assert_int_eq(dumped_number(thread, "wait.holders.0.tid"),
                         dumped_number(dumped_thread(dump, expected.holder), "tid"));
}

static void assert_deadlock(json_t *dump, size_t threads)
{
    ck_assert_str_eq(dumped_text(dump, "verdict"), "deadlock");
    ck_assert_uint_eq(dumped_count(dump, "deadlocks"), 1);
    ck_assert_uint_eq(dumped_count(dump, "deadlocks.0"), threads);
}

static const struct expected_wait every_kind[] = {
    {"plain", "mutex", "plain", "holder"},
    {"recursive", "mutex", "recursive", "holder"},
    {"checking", "mutex", "checking", "holder"},
    {"timed", "mutex", "timed", "holder"},
    {"robust", "mutex", "robust", "holder"},
    {"inheriting", "mutex", "inheriting", "holder"},
    {"retaken", "mutex", "retaken", "holder"},
    {"member", "mutex", "account+0x28", "holder"},
    {"reader", "rwlock", "written", "holder"},
    {"writer", "rwlock", "written", "holder"},
    {"after_readers", "rwlock", "being_read", NULL},
    {"favoured", "rwlock", "favours_writers", NULL},
    {"giving_way", "rwlock", "favours_writers", NULL},
    {"stdout", "stdio_lock", "stdout", "holder"},
    {"stream", "stdio_lock", "descriptor 40", "holder"},
    {"join", "join", NULL, "holder"},
    {"condition", "condition", "never_signalled", NULL},
    {"semaphore", "semaphore", "empty", NULL},
    {"lookalike", "futex", "lookalike", NULL},
};

static void assert_every_kind(pid_t pid)
{
    json_t *dump = dump_of(pid, "--check");
    for (size_t i = 0; i < COUNT_OF(every_kind); i++) {
        const char *name = every_kind[i].thread;
        assert_wait(dump, every_kind[i]);
        ck_assert_int_eq(json_is_true(dumped_at(dumped_thread(dump, name), "wait.timed")),
                         strcmp(name, "timed") == 0);
    }
}

static void build_locking(const char *flags)
{
    run_ok("cc -O1 -pthread -D_GNU_SOURCE %s -o app %s", flags,
           test_source("tests/targets/locking.c"));
}

TEST(every_kind_of_lock_is_named_with_or_without_debug_files_for_libc)
{
    pid_t pid = target_start("locking kinds").pid;
    assert_every_kind(pid);
    hide_debug_files();
    assert_every_kind(pid);
    assert_contains(run_ok("stacktap dump %d", pid).out, "being_read, held by 2 readers whom");
}

TEST(owners_in_a_pid_namespace_get_our_ids)
{
    assert_every_kind(start_in_namespace("locking kinds"));
}

TEST(locks_are_known_in_a_static_program_even_if_it_is_stripped)
{
    build_locking("-static -g");
    pid_t pid = start("./app kinds");
    assert_every_kind(pid);
    assert_contains(run_ok("stacktap dump %d --full", pid).out, "in want_stream (locking.c:");
    run_ok("strip -o bare app");
    assert_deadlock(dump_of(start("./bare two"), ""), 2);
}

TEST(a_lock_is_named_from_a_separate_debug_file)
{
    run_ok("objcopy --only-keep-debug %s app.debug && "
           "objcopy --strip-all --add-gnu-debuglink=app.debug %s app",
           test_built("targets/locking"), test_built("targets/locking"));
    pid_t pid = start("./app self");
    assert_wait(dump_of(pid, ""), (struct expected_wait){"waiter", "mutex", "plain", "waiter"});
    run_ok("rm app.debug");
    assert_contains(dumped_text(dumped_thread(dump_of(pid, ""), "waiter"), "wait.on"), "0x");
}

TEST(two_crossed_mutexes_are_a_deadlock_and_fail_the_check)
{
    pid_t pid = start("locking two");
    json_t *dump = dump_of(pid, "");
    assert_deadlock(dump, 2);
    assert_wait(dump, (struct expected_wait){"ring0", "mutex", "ring+" ONE_MUTEX, "ring1"});
    assert_wait(dump, (struct expected_wait){"ring1", "mutex", "ring", "ring0"});
    ck_assert_int_eq(run("stacktap dump %d --check", pid).status, 3);
}

static void stop_every_thread(pid_t pid)
{
    kill(pid, SIGSTOP);
    life_events_await_state(pid, 'T');
    run_ok("timeout 10 sh -c 'while grep -h ^State /proc/%d/task/*/status | grep -qv stopped; do "
           ":; done'",
           pid);
}

TEST(a_stop_does_not_hide_a_deadlock)
{
    pid_t pid = start("locking two");
    stop_every_thread(pid);
    assert_deadlock(dump_of(pid, ""), 2);
    assert_contains(run_ok("stacktap dump %d", pid).out, ", and is stopped by a signal");
}

TEST(stopped_waiters_for_locks_with_no_cycle_are_only_stopped)
{
    pid_t pid = start("locking kinds");
    stop_every_thread(pid);
    json_t *dump = dump_of(pid, "--check");
    ck_assert_str_eq(dumped_text(dump, "verdict"), "stopped");
    for (size_t i = 0; i < COUNT_OF(every_kind); i++)
        assert_wait(dump, (struct expected_wait){every_kind[i].thread, "stopped", NULL, NULL});
}

TEST(crossed_priority_inheriting_mutexes_are_a_deadlock)
{
    pid_t pid = start("locking inheriting");
    json_t *dump = dump_of(pid, "");
    assert_deadlock(dump, 1);
    ck_assert_uint_eq(dumped_count(dump, "causes.0.behind"), 1);
    assert_contains(run_ok("stacktap dump %d", pid).out, "DEADLOCK: the kernel has refused");
}

TEST(a_ring_of_three_mutexes_is_a_deadlock)
{
    json_t *dump = dump_of(start("locking three"), "");
    assert_deadlock(dump, 3);
    assert_wait(dump, (struct expected_wait){"ring1", "mutex", "ring+" TWO_MUTEXES, "ring2"});
}

TEST(a_thread_on_its_own_mutex_is_a_deadlock)
{
    assert_deadlock(dump_of(start("locking self"), ""), 1);
}

TEST(a_shared_mutex_of_cxx_is_part_of_a_deadlock)
{
    json_t *dump = dump_of(start("shared_mutex"), "");
    assert_deadlock(dump, 2);
    assert_wait(dump, (struct expected_wait){"reader", "rwlock", "bank::rates", "writer"});
    assert_wait(dump, (struct expected_wait){"writer", "mutex", "bank::ledger", "reader"});
}

TEST(a_mutex_that_the_kernel_refused_is_no_semaphore)
{
    assert_wait(dump_of(start("locking refused"), ""),
                (struct expected_wait){"waiter", "mutex", NULL, NULL});
}

TEST(the_arena_lock_of_malloc_gets_no_owner)
{
    json_t *dump = dump_when_waiting(start("locking arena"), "", "waiter", "futex");
    assert_wait(dump, (struct expected_wait){"waiter", "futex", NULL, NULL});
}

TEST_EACH(the_owner_of_a_shared_mutex_is_found_in_another_process, 2)
{
    pid_t pid = (_i ? start_in_namespace : start)("locking shared");
    json_t *waiter = dumped_thread(dump_of(pid, "--check"), "waiter");
    ck_assert_int_eq(dumped_number(waiter, "wait.holders.0.pid"), child_of(pid));
    ck_assert_int_eq(dumped_number(waiter, "wait.holders.0.tid"), child_of(pid));
}

static void assert_abandoned(pid_t pid)
{
    ck_assert_str_eq(dumped_text(dump_of(pid, ""), "verdict"), "abandoned");
    ck_assert_int_eq(run("stacktap dump %d --check", pid).status, 3);
}

TEST_EACH(a_mutex_whose_holder_exited_is_abandoned, 2)
{
    assert_abandoned((_i ? start_in_namespace : start)("locking exited"));
}

TEST(a_mutex_that_was_held_at_a_fork_is_abandoned_in_the_child)
{
    assert_abandoned(child_of(start("locking forked")));
}

TEST(a_shared_mutex_whose_process_exited_is_abandoned)
{
    assert_abandoned(start("locking shared-left"));
}

TEST(no_blocked_thread_is_woken)
{
    pid_t pid = start("locking kinds");
    /* The main thread may not have blocked yet. */
    const char *command =
        test_format("grep ctxt_switches /proc/%d/task/*/status | grep -v task/%d/", pid, pid);
    const char *before = run_ok("%s", command).out;
    dump_of(pid, "");
    ck_assert_str_eq(run_ok("%s", command).out, before);
}

static void assert_never_stuck(pid_t pid)
{
    /* These locks are held so briefly that many a dump names no holder. */
    enum { MOST_EXTRA_DUMPS = 60 };
    long with_holders = 0;
    for (long left = quick_or_soak(10, 1000); left > (with_holders ? 0 : -MOST_EXTRA_DUMPS);
         left--) {
        struct result result = run("stacktap dump %d --json --check", pid);
        ck_assert_msg(result.status == 0, "%s%.3000s", result.err, result.out);
        json_t *dump = json_loads(result.out, 0, NULL), *thread;
        json_t *threads = dumped_at(dump, "processes.0.threads");
        size_t i;
        json_array_foreach(threads, i, thread)
        {
            with_holders += strcmp(dumped_text(thread, "name"), "jostler") == 0 &&
                            dumped_at(thread, "wait.holders.0");
        }
        json_decref(dump);
    }
    ck_assert_int_gt(with_holders, 0);
}

TEST(a_contended_program_is_never_called_stuck)
{
    assert_never_stuck(start("locking contended"));
}

TEST(contention_in_a_pid_namespace_is_never_called_stuck)
{
    assert_never_stuck(start_in_namespace("locking contended"));
}

TEST(a_cycle_with_a_timed_lock_is_never_called_a_deadlock)
{
    pid_t pid = start("locking timed");
    json_t *dump = dump_of(pid, "");
    assert_wait(dump, (struct expected_wait){"ring0", "mutex", NULL, "ring1"});
    assert_wait(dump, (struct expected_wait){"ring1", "mutex", NULL, "ring0"});
    ck_assert_str_eq(dumped_text(dump, "causes.0.kind"), "cycle");
    assert_contains(run_ok("stacktap dump %d", pid).out,
                    "among 2 threads, but a timeout may end it");
    for (long left = quick_or_soak(10, 1000); left > 0; left--)
        run_ok("stacktap dump %d --check", pid);
}
