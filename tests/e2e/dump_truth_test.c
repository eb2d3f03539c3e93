/* Checks every statement of many dumps, of programs that tests/targets/random_locks.c makes up. */
#include <signal.h>
#include <sys/syscall.h>

#include "arch/system_call.h"
#include "base/array.h"
#include "tests/harness/dumping.h"
#include "tests/harness/soak.h"

enum { SEEDS_A_TEST = 6 };

struct tally {
    long holders, running_holders;
};

/* The innermost lock function of its stack if `number` is negative; else that lock's. Or -1. */
static int find_lock_frame(json_t *thread, int number)
{
    size_t i;
    json_t *frame;
    json_array_foreach(dumped_at(thread, "frames"), i, frame)
    {
        const char *name = dumped_text(frame, "function");
        int found = strncmp(name, "with_lock_", 10) == 0 ? name[10] - '0' : -1;
        if (found >= 0 && (number < 0 || found == number))
            return found;
    }
    return -1;
}

static json_t *thread_by_id(json_t *dump, json_int_t tid)
{
    size_t i;
    json_t *thread;
    json_array_foreach(dumped_at(dump, "processes.0.threads"), i, thread)
    {
        if (dumped_number(thread, "tid") == tid)
            return thread;
    }
    return NULL;
}

static bool has_text(json_t *value, const char *path, const char *text)
{
    return strcmp(json_string_value(dumped_at(value, path)) ?: "", text) == 0;
}

/* Gives what is false about a thread's wait for a lock, or NULL. */
static const char *check_wait(json_t *dump, json_t *waiter, const char *truth, struct tally *tally)
{
    if (!has_text(waiter, "wait.kind", "mutex") && !has_text(waiter, "wait.kind", "rwlock"))
        return NULL;
    int number = find_lock_frame(waiter, -1);
    char name[16];
    snprintf(name, sizeof name, "lock_%d", number);
    if (number >= 0 && !has_text(waiter, "wait.on", name))
        return "it waits for another lock than its stack shows";
    json_t *named = dumped_at(waiter, "wait.holders.0");
    if (!named)
        return NULL;
    if (json_is_true(dumped_at(named, "gone")))
        return strcmp(truth, "abandoned") == 0 && number == 0 ? NULL : "the holder is not gone";
    json_t *holder = thread_by_id(dump, dumped_number(named, "tid"));
    if (!holder || !json_is_true(dumped_at(holder, "complete")) || number < 0)
        return NULL;
    tally->holders++;
    tally->running_holders += has_text(holder, "state", "running");
    if (find_lock_frame(holder, number) < 0)
        return "the holder's stack is outside the lock";
    if (has_text(holder, "wait.on", name) && !has_text(holder, "name", "culprit"))
        return "the holder waits for the lock that it holds";
    return NULL;
}

static const char *check_causes(json_t *dump, const char *truth)
{
    bool is_healthy = strcmp(truth, "healthy") == 0;
    if (is_healthy ? !has_text(dump, "verdict", "running") && !has_text(dump, "verdict", "waiting")
                   : !has_text(dump, "verdict", truth))
        return "the verdict is wrong";
    if (is_healthy && json_is_true(dumped_at(dump, "processes.0.needs_signal")))
        return "it needs no signal";
    size_t i, j;
    json_t *cause, *tid;
    json_array_foreach(dumped_at(dump, "causes"), i, cause)
    {
        if (!has_text(cause, "kind", "holder") && !has_text(cause, "kind", truth))
            return "a cause is of the wrong kind";
        bool is_cycle =
            has_text(cause, "kind", "deadlock") && !json_is_true(dumped_at(cause, "whole_process"));
        json_t *members = dumped_at(cause, "threads");
        json_array_foreach(members, j, tid)
        {
            if (is_cycle &&
                !has_text(thread_by_id(dump, json_integer_value(tid)), "name", "culprit"))
                return "a worker is said to be in the cycle";
        }
    }
    return NULL;
}

static void check_dump(pid_t pid, int seed, const char *truth, const char *options,
                       struct tally *tally)
{
    struct result result = run_ok("stacktap dump %d --json %s", pid, options);
    json_auto_t *dump = json_loads(result.out, 0, NULL);
    const char *fault = check_causes(dump, truth);
    size_t i;
    json_t *thread, *threads = dumped_at(dump, "processes.0.threads");
    json_array_foreach(threads, i, thread)
    {
        fault = fault ?: check_wait(dump, thread, truth, tally);
    }
    if (fault) {
        test_write_file("dump.json", result.out);
        ck_abort_msg("seed %d (%s), options '%s': %s", seed, truth, options, fault);
    }
}

/* The soak has 4 * 6 * 21 programs, and 20 dumps of each: 10,080 in all. */
TEST_EACH(no_statement_about_a_generated_program_is_false, 4)
{
    static const char *const options[] = {"", "", "--stop all", ""};
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", _i ? "" : "/usr/lib/debug", 1);
    struct tally tally = {0};
    long programs = SEEDS_A_TEST * quick_or_soak(1, 21), dumps = quick_or_soak(3, 20);
    for (int seed = _i * (int)programs; seed < (_i + 1) * programs; seed++) {
        struct child target = child_start("random_locks %d", seed);
        const char *truth = child_read_line(&target);
        /* In one that is sick, workers go on until they want the lock that is never released. */
        if (strcmp(truth, "healthy") != 0)
            run_ok("until [ $(for i in 1 2 3; do cat /proc/%d/task/*/syscall || echo gone; done | "
                   "grep -cvE '^(%d|%d|%d) ') = 0 ]; do :; done",
                   target.pid, SYS_futex, SYS_pause, SYS_ppoll);
        for (long i = 0; i < dumps; i++)
            check_dump(target.pid, seed, truth, options[i % (long)COUNT_OF(options)], &tally);
        kill(target.pid, SIGKILL);
        child_finish(&target);
    }
    ck_assert_int_gt(tally.holders, 0);
    if (programs > SEEDS_A_TEST)
        ck_assert_int_gt(tally.running_holders, 0);
}
