/* Which futex waits `stacktap dump` takes for locks, and so when it finds a whole process
 * deadlocked. The programs are called futex_waits, in tests/targets and tests/sources. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/dumping.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

/* The tables leave out what does not apply. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum outcome { MAY_END, NEEDS_SIGNAL, DEADLOCK };

struct expected_wait {
    const char *thread, *kind;
    const char *phrase; /* a part of it */
    const char *holder; /* where the library's holders are known */
    int holder_since;   /* a minor version of glibc */
};

struct scenario {
    const char *name;
    enum outcome outcome;
    struct expected_wait waits[12];
    bool is_cycle; /* a deadlock even beside a free thread, where holders are known */
};

struct program {
    const char *path;
    int glibc_minor; /* 0 if no holder of a lock is known */
};

#define JOINS(thread)                     \
    {                                     \
        "main", "join", "to join", thread \
    }
#define ONCE "one-time initialisation"

static const struct scenario c_scenarios[] = {
    {"crossed",
     DEADLOCK,
     {JOINS("right"),
      {"left", "mutex", "mutex second", "right"},
      {"right", "mutex", "mutex first", "left"}},
     .is_cycle = true},
    {"join_cycle",
     DEADLOCK,
     {JOINS("want_first"), {"want_first", "mutex", "mutex first", "main"}},
     .is_cycle = true},
    {"locks",
     DEADLOCK,
     {JOINS("upgrade"),
      {"want_first", "mutex", "mutex first", "main"},
      {"retake", "mutex", "mutex retaken", "main"},
      {"want_robust", "mutex", "mutex robust", "main"},
      {"want_shared", "mutex", "mutex shared", "main"},
      {"want_inheriting", "mutex", "mutex inheriting", "main"},
      {"want_to_read", "rwlock", "rwlock written", "main", 25},
      {"want_stream", "stdio_lock", "stdio lock", "main"},
      {"want_end", "join", "to join", "main"},
      {"initialise", "futex", ONCE " guarded by once"},
      {"upgrade", "rwlock", "rwlock upgraded"}}},
    {"shared_upgrade", DEADLOCK, {{"main", "rwlock", "rwlock upgraded"}}},
    {"reenter", DEADLOCK, {JOINS("reenter"), {"reenter", "futex", "for internal lock"}}},
    {"condition", NEEDS_SIGNAL, {{"main", "condition", ""}}},
    {"condition_in_once", NEEDS_SIGNAL, {{"main", "condition", ""}}},
    {"semaphore", NEEDS_SIGNAL, {{"main", "semaphore", "semaphore empty"}}},
    {"shared_sem", NEEDS_SIGNAL, {{"main", "semaphore", "semaphore empty"}}},
    {"barrier", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"own_futex", NEEDS_SIGNAL, {{"main", "futex", "on futex own_word"}}},
    {"own_futex_in_once", NEEDS_SIGNAL, {{"main", "futex", "on futex own_word"}}},
    {"own_name", NEEDS_SIGNAL, {{"main", "futex", "on futex own_word"}}},
    {"shared_memory", MAY_END, {{"main", "rwlock", "rwlock 0x"}}},
    {"timed", MAY_END, {{"main", "mutex", "mutex first", "main"}}},
    {"timed_rwlock", MAY_END, {{"main", "rwlock", "rwlock upgraded"}}},
    {"timed_join", MAY_END, {JOINS("upgrade"), {"upgrade", "rwlock", "rwlock upgraded"}}},
};

static const struct scenario cxx_scenarios[] = {
    {"guards", DEADLOCK, {JOINS("right"), {"left", "futex", ONCE}, {"right", "futex", ONCE}}},
    {"once", DEADLOCK, {{"main", "futex", ONCE}}},
    {"condition_in_guard", NEEDS_SIGNAL, {{"main", "condition", "on condition"}}},
    {"condition_in_once", NEEDS_SIGNAL, {{"main", "condition", "on condition"}}},
    {"future", NEEDS_SIGNAL, {{"main", NULL, "on "}}},
};

static const struct scenario rust_scenarios[] = {
    {"crossed",
     DEADLOCK,
     {JOINS("right"), {"left", "mutex", "for mutex"}, {"right", "mutex", "for mutex"}}},
    {"others",
     DEADLOCK,
     {JOINS("initialise"),
      {"upgrade", "rwlock", "for rwlock"},
      {"read_written", "rwlock", "for rwlock"},
      {"initialise", "futex", ONCE}}},
    {"condition", NEEDS_SIGNAL, {{"main", "condition", "on condition"}}},
    {"barrier", NEEDS_SIGNAL, {{"main", "condition", "on condition"}}},
    {"channel", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"channel_in_scope", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"park", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"park_in_once", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"park_in_scope", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
    {"lookalike", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}},
};

static const struct scenario rust_scope = {
    "scoped",
    DEADLOCK,
    {JOINS(NULL), {"left", "mutex", "for mutex"}, {"right", "mutex", "for mutex"}}};

static json_t *find_thread(json_t *dump, const char *name)
{
    json_t *threads = dumped_at(dump, "processes.0.threads");
    for (size_t i = 0; i < json_array_size(threads); i++)
        if (strcmp(dumped_text(json_array_get(threads, i), "name"), name) == 0)
            return json_array_get(threads, i);
    return NULL;
}

static bool has_wait(json_t *dump, struct program program, const struct expected_wait *expected)
{
    json_t *wait = dumped_at(find_thread(dump, expected->thread), "wait");
    if (!json_is_object(wait) || !strstr(dumped_text(wait, "phrase"), expected->phrase) ||
        (expected->kind && strcmp(dumped_text(wait, "kind"), expected->kind) != 0))
        return false;
    if (!expected->holder || program.glibc_minor <= 0 ||
        program.glibc_minor < expected->holder_since)
        return dumped_count(wait, "holders") == 0;
    return json_equal(dumped_at(wait, "holders.0.tid"),
                      dumped_at(find_thread(dump, expected->holder), "tid"));
}

static enum outcome outcome_of(json_t *dump)
{
    if (strcmp(dumped_text(dump, "verdict"), "deadlock") == 0)
        return DEADLOCK;
    ck_assert_str_ne(dumped_text(dump, "verdict"), "abandoned");
    return json_is_true(dumped_at(dump, "processes.0.needs_signal")) ? NEEDS_SIGNAL : MAY_END;
}

/* A program is ready before it blocks. No dump on the way may claim more than the last. */
static void await_outcome(pid_t pid, struct program program, const struct scenario *scenario,
                          enum outcome outcome)
{
    for (int64_t end = clock_now() + 10 * SECOND;;) {
        json_t *dump = dump_of(pid, "");
        const struct expected_wait *wait = scenario->waits;
        while (wait->thread && has_wait(dump, program, wait))
            wait++;
        if (!wait->thread && outcome_of(dump) == outcome)
            return;
        ck_assert_msg(outcome_of(dump) <= outcome && clock_now() < end,
                      "%s: outcome %d for %d, or the wait of %s:\n%.2500s", scenario->name,
                      outcome_of(dump), outcome, wait->thread ?: "none",
                      run_ok("stacktap dump %d", pid).out);
    }
}

/* With the C library's debug files, and without, as most users are. */
static void assert_outcome(struct program program, const struct scenario *scenario,
                           const char *option, enum outcome outcome)
{
    static const char variable[] = "STACKTAP_SYSTEM_DEBUG_DIR";
    const char *before = getenv(variable) ? test_format("%s", getenv(variable)) : NULL;
    pid_t pid = target_start(test_format("%s %s %s", program.path, scenario->name, option)).pid;
    setenv(variable, "", 1);
    await_outcome(pid, program, scenario, outcome);
    before ? setenv(variable, before, 1) : unsetenv(variable);
    if (program.glibc_minor && !*option)
        await_outcome(pid, program, scenario, outcome);
    kill(pid, SIGKILL);
}

static void assert_scenarios(struct program program, const struct scenario *scenarios, size_t count)
{
    for (const struct scenario *scenario = scenarios; scenario < scenarios + count; scenario++) {
        assert_outcome(program, scenario, "", scenario->outcome);
        if (scenario->outcome == DEADLOCK || strcmp(scenario->name, "condition") == 0)
            assert_outcome(program, scenario, "free",
                           scenario->is_cycle && program.glibc_minor ? DEADLOCK : MAY_END);
    }
}

static void assert_contention_is_healthy(struct program program)
{
    pid_t pid = target_start(test_format("%s contended", program.path)).pid;
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", "", 1);
    bool met_lock = false;
    for (long left = quick_or_soak(10, 1000); left > 0 || !met_lock; left--) {
        struct result result = run("stacktap dump %d --json --check", pid);
        json_t *dump = json_loads(result.out, 0, NULL);
        ck_assert_msg(result.status == 0 && outcome_of(dump) == MAY_END && left > -100, "%s%.3000s",
                      result.err, result.out);
        met_lock |= strstr(result.out, "for mutex") || strstr(result.out, "for rwlock");
        json_decref(dump);
    }
}

/* The summary of a deadlock names the line of `source` that has `code`. */
static void assert_names_line(struct program program, const char *scenario, const char *source,
                              const char *code)
{
    pid_t pid = target_start(test_format("%s %s", program.path, scenario)).pid;
    long line = strtol(run_ok("grep -nF '%s' %s", code, test_source(source)).out, NULL, 10);
    const char *place = test_format("(%s:%ld)", strrchr(source, '/') + 1, line);
    for (int64_t end = clock_now() + 10 * SECOND;;) {
        struct result result = run("stacktap dump %d --check", pid);
        if (result.status == 3 && strstr(result.out, place))
            break;
        ck_assert_msg(clock_now() < end, "no deadlock at %s:\n%.3000s", place, result.out);
    }
    kill(pid, SIGKILL);
}

/* `make test-glibc` gives others than the machine's own. */
static struct program with_glibc(void)
{
    const char *path = getenv("STACKTAP_TEST_PROGRAM"),
               *minor = getenv("STACKTAP_TEST_GLIBC_MINOR");
    return path && minor ? (struct program){path, (int)strtol(minor, NULL, 10)}
                         : (struct program){"futex_waits", __GLIBC_MINOR__};
}

static struct program build_c(const char *compiler, int glibc_minor)
{
    require_tool(compiler);
    run_ok("%s -O2 -g -pthread -D_GNU_SOURCE -o app %s", compiler,
           test_source("tests/targets/futex_waits.c"));
    return (struct program){"./app", glibc_minor};
}

TEST_EACH(glibc_waits_are_locks_only_where_that_is_certain, COUNT_OF(c_scenarios))
{
    assert_scenarios(with_glibc(), &c_scenarios[_i], 1);
}

TEST(glibc_contention_is_never_called_stuck)
{
    assert_contention_is_healthy(with_glibc());
}

TEST(waits_are_known_in_a_static_program_with_glibc)
{
    assert_scenarios(build_c("cc -static", __GLIBC_MINOR__), c_scenarios, COUNT_OF(c_scenarios));
}

TEST_EACH(musl_waits_are_locks_only_where_that_is_certain, 2)
{
    static const struct scenario refused = {"refused", DEADLOCK, {{"main", "mutex", "the kernel"}}};
    struct program program = build_c(_i ? "musl-gcc -static" : "musl-gcc", 0);
    assert_scenarios(program, c_scenarios, COUNT_OF(c_scenarios));
    assert_outcome(program, &refused, "free", DEADLOCK);
    assert_names_line(program, "once", "tests/targets/futex_waits.c", "PART(initialise,");
    assert_contention_is_healthy(program);
}

TEST_EACH(cxx_initialisations_are_locks_but_not_what_they_wait_for, 2)
{
    static const char source[] = "tests/sources/futex_waits.cc";
    const char *compiler = _i ? "clang++ -stdlib=libc++" : "g++";
    require_tool(compiler);
    if (run("echo '#include <mutex>' | %s -E -x c++ - >/dev/null", compiler).status != 0)
        test_skip("the C++ library's headers are not installed");
    run_ok("%s -O1 -g -pthread -o app %s", compiler, test_source(source));
    struct program program = {"./app", __GLIBC_MINOR__};
    assert_scenarios(program, cxx_scenarios, COUNT_OF(cxx_scenarios));
    assert_names_line(program, "guards", source, "(meet(), left())");
    assert_names_line(program, "guards", source, "(meet(), right())");
    assert_names_line(program, "once", source, "std::call_once(flag, initialise)");
}

TEST_EACH(rust_waits_are_locks_only_where_that_is_certain, 2)
{
    static const char source[] = "tests/sources/futex_waits.rs";
    static const struct scenario once_lock = {"once_lock", DEADLOCK, {{"main", "futex", ONCE}}};
    static const struct scenario once_wait = {
        "once_wait", NEEDS_SIGNAL, {{"main", "futex", "on futex"}}};
    require_tool("rustc");
    long minor = strtol(run_ok("rustc -V").out + strlen("rustc 1."), NULL, 10);
    bool is_debug = _i, has_once_lock = minor >= 70, has_once_wait = minor >= 86;
    run_ok("rustc --edition 2021 %s %s %s -o app %s", is_debug ? "-g" : "-O",
           has_once_lock ? "--cfg once_lock" : "", has_once_wait ? "--cfg once_wait" : "",
           test_source(source));
    struct program program = {"./app", __GLIBC_MINOR__};
    assert_scenarios(program, rust_scenarios, COUNT_OF(rust_scenarios));
    assert_scenarios(program, &once_lock, has_once_lock);
    assert_scenarios(program, &once_wait, has_once_wait);
    /* An older scope ends in the same call as a program's own park(). */
    assert_scenarios(program, &rust_scope, is_debug || minor >= 86);
    if (is_debug) {
        assert_names_line(program, "crossed", source, "*second.lock()");
        assert_names_line(program, "others", source, "*lock.write()");
        assert_names_line(program, "others", source, "ONCE.call_once(initialise)");
    }
    assert_contention_is_healthy(program);
}

TEST(a_stopped_waiter_counts_only_while_its_lock_is_held)
{
    static const struct scenario once = {"once", DEADLOCK, {{"main", "futex", ONCE}}};
    pid_t pid = target_start("futex_waits once").pid;
    await_outcome(pid, with_glibc(), &once, DEADLOCK);
    const char *call = test_read_file(test_format("/proc/%d/syscall", pid));
    off_t word = (off_t)strtoull(strchr(call, ' '), NULL, 16);
    kill(pid, SIGSTOP);
    life_events_await_state(pid, 'T');
    ck_assert_str_eq(dumped_text(dump_of(pid, ""), "verdict"), "deadlock");

    int memory = open(test_format("/proc/%d/mem", pid), O_WRONLY | O_CLOEXEC), done = 2;
    ck_assert_int_eq(pwrite(memory, &done, sizeof done, word), sizeof done);
    close(memory);
    ck_assert_str_eq(dumped_text(dump_of(pid, ""), "verdict"), "stopped");
}
