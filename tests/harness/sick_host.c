#include "tests/harness/sick_host.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/daemons.h"
#include "tests/harness/life_events.h"
#include "tests/harness/require.h"

#define LATENESS (3 * SECOND)
#define LONGEST_STOP (500 * MILLISECOND)

static const struct {
    const char *arguments, *first_words;
    int64_t duration;
} commands[] = {
    [SICK_RECORD] = {"record -d 1s -o out.folded --stats stats.json", "Sampling ", SECOND},
    [SICK_DUMP] = {"dump", NULL, 0},
    [SICK_WATCH] = {"dump --watch 1s", NULL, SECOND},
    [SICK_TOP] = {"top -d 1s --interval 250ms", "Wall time", SECOND},
    [SICK_DAEMON] = {"daemon --dir store -r 99 --budget 50 --window 250ms", "started: ", 0},
};

/* A thread seen in a ptrace stop. Its counts of switches stay the same while that stop lasts. */
struct stop {
    const char *switches;
    int64_t since;
};

static struct stop *stops; /* array */
static long peak_memory;

/* Empty if the process has gone. Of the files in /proc, those read here take no lock. */
static char *read_if_there(const char *path)
{
    char text[4096] = "";
    SCOPED(stream_close) FILE *file = fopen(path, "re");
    return test_format("%.*s", file ? (int)fread(text, 1, sizeof text, file) : 0, text);
}

static int64_t stopped_since(const char *path, const char *status)
{
    const char *switches = test_format("%s %s", path, strstr(status, "voluntary_ctxt_switches"));
    array_each(stop, stops)
        if (strcmp(stop->switches, switches) == 0)
            return stop->since;
    arrput(stops, ((struct stop){switches, clock_now()}));
    return clock_now();
}

/* Gives how many threads are traced. */
static int check_threads(const struct sick_run *run, pid_t pid)
{
    SCOPED(globfree) glob_t files = {0};
    ck_assert_int_eq(glob(test_format("/proc/%d/task/*/status", pid), 0, NULL, &files), 0);
    int traced = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int64_t now = clock_now();
        const char *status = read_if_there(files.gl_pathv[i]);
        ck_assert_msg(!strstr(status, "State:\tZ"), "a target died: %.3000s", run->said);
        traced += *status && !strstr(status, "TracerPid:\t0\n");
        if (strstr(status, "State:\tt"))
            ck_assert_msg(now - stopped_since(files.gl_pathv[i], status) < LONGEST_STOP,
                          "a thread stays stopped:\n%.40s\n%.3000s", status, run->said);
    }
    return traced;
}

/* Reads what the command says for a moment. False at the end of its pipe. */
static bool watch(struct sick_run *run, int64_t deadline, const char *awaited)
{
    check_threads(run, run->healthy.pid);
    check_threads(run, run->sick.pid);
    ck_assert_msg(clock_now() < deadline, "still no %s after %s:\n%.3000s", awaited,
                  duration_show(clock_now() - run->started_at).text, run->said);
    struct pollfd pipe = {fileno(run->stacktap.out), POLLIN, 0};
    if (poll(&pipe, 1, 20) <= 0)
        return true;
    char text[1 << 16];
    ssize_t got = read(pipe.fd, text, sizeof text);
    if (got <= 0) {
        usleep(2000);
        return false;
    }
    run->said = test_format("%s%.*s", run->said, (int)got, text);
    return true;
}

static const char *as_user(struct sick_way way)
{
    return way.rights == RIGHTS_USER ? "setpriv --reuid 65534 --regid 65534 --clear-groups " : "";
}

struct child sick_target_start(const char *command)
{
    struct child target = child_start("%s", command);
    const char *line = child_read_line(&target);
    if (strncmp(line, "cannot ", 7) == 0)
        test_skip(line);
    ck_assert_str_eq(line, "ready");
    return target;
}

struct sick_run sick_run_prepare(struct sick_way way, const char *sick)
{
    if (way.rights == RIGHTS_USER)
        require_root();
    if (way.options && strstr(way.options, "--stop never"))
        require_perf();
    /* Helpers that outlive stacktap become our children. */
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const char *healthy = life_events_program(WAY_DEFAULT, "targets/gaps");
    struct sick_run run = {.way = way, .said = test_format("%s", "")};
    run.sick = sick_target_start(test_format("%s%s", as_user(way), sick));
    run.healthy = target_start(test_format("%s%s", as_user(way), healthy));
    return run;
}

void sick_run_start(struct sick_run *run)
{
    struct sick_way way = run->way;
    const char *program = life_events_program(WAY_DEFAULT, "stacktap");
    run->started_at = clock_now();
    run->stacktap =
        child_start("%s%s %s %s %d %d 2>&1",
                    way.rights == RIGHTS_NO_PERF ? "forbid perf_event_open -- " : as_user(way),
                    program, commands[way.command].arguments, way.options ? way.options : "",
                    run->sick.pid, run->healthy.pid);
}

void sick_run_await_text(struct sick_run *run, const char *text)
{
    for (int64_t deadline = clock_now() + LATENESS; !strstr(run->said, text);)
        ck_assert_msg(watch(run, deadline, text), "no '%s' in:\n%.3000s", text, run->said);
}

void sick_run_await_sampling(struct sick_run *run)
{
    sick_run_await_text(run, commands[run->way.command].first_words);
}

/* False if it has yet to end. */
static bool reap(pid_t pid, int *status)
{
    struct rusage usage;
    if (wait4(pid, status, WNOHANG, &usage) != pid)
        return false;
    peak_memory = MAX(peak_memory, usage.ru_maxrss << 10);
    return true;
}

int sick_run_end(struct sick_run *run, int signal_number)
{
    int64_t due = run->started_at + commands[run->way.command].duration;
    if (signal_number) {
        ck_assert_int_eq(kill(run->stacktap.pid, signal_number), 0);
        due = clock_now();
    }
    while (watch(run, due + LATENESS, "end of the pipe"))
        continue;
    int status;
    while (!reap(run->stacktap.pid, &status))
        watch(run, due + LATENESS, "end of the process");
    while (check_threads(run, run->healthy.pid) + check_threads(run, run->sick.pid) > 0)
        watch(run, due + LATENESS, "release of the threads");
    assert_lacks(run->said, "Sanitizer");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void sick_run_await_windows(struct sick_run *run, size_t count)
{
    size_t wanted = daemon_count_windows("gaps") + count;
    for (int64_t deadline = clock_now() + SECOND + LATENESS; daemon_count_windows("gaps") < wanted;)
        watch(run, deadline, "windows of the healthy target");
}

char *sick_run_finish(struct sick_run *run)
{
    enum sick_command command = run->way.command;
    if (command == SICK_DAEMON) {
        sick_run_await_sampling(run);
        sick_run_await_windows(run, 4);
    }
    int status = sick_run_end(run, command == SICK_DAEMON ? SIGTERM : 0);
    ck_assert_msg(status == 0, "status %d: %.3000s", status, run->said);
    if (command != SICK_RECORD && command != SICK_DAEMON) {
        assert_contains(run->said, "watch_clock");
        return run->said;
    }
    if (command == SICK_DAEMON)
        run_ok("stacktap convert store -o out.folded");
    char *folded = test_read_file("out.folded");
    /* Of about a hundred, on a machine that may be busy with another test. */
    ck_assert_msg(stacks_count(folded, "_start;.*;main;nest;.*;watch_clock") >= 40,
                  "the healthy target lacks samples:\n%.3000s\n%.3000s", run->said, folded);
    return folded;
}

void sick_run_await_whole_stacks(struct sick_run *run, const char *pattern)
{
    int64_t deadline = clock_now() + 10 * SECOND;
    for (;;) {
        int64_t since = clock_read(CLOCK_REALTIME);
        sick_run_await_windows(run, 2);
        /* Fails if there is no such window yet. */
        const char *folded =
            run_ok("stacktap convert store --process %d --since @%.3f -o - || true", run->sick.pid,
                   (double)since / SECOND)
                .out;
        if (stacks_count(folded, pattern) > 0 && stacks_count(folded, "\\[|0x") == 0)
            return;
        ck_assert_msg(clock_now() < deadline, "stacks are still not whole:\n%.3000s\n%.3000s",
                      folded, run->said);
    }
}

/* One that is alive, or 0. */
static pid_t find_helper(void)
{
    char *children = read_if_there("/proc/thread-self/children");
    bool has_reaped = false;
    for (pid_t pid; (pid = (pid_t)strtol(children, &children, 10)) > 0;) {
        if (strncmp(read_if_there(test_format("/proc/%d/comm", pid)), "stacktap", 8) != 0)
            continue;
        if (!reap(pid, &(int){0}))
            return pid;
        has_reaped = true;
    }
    return has_reaped ? find_helper() : 0; /* its own children are ours now */
}

long sick_run_await_helpers(void)
{
    int64_t deadline = clock_now() + LATENESS;
    for (pid_t pid; (pid = find_helper()); usleep(5000))
        ck_assert_msg(clock_now() < deadline, "a helper is left: %.60s",
                      read_if_there(test_format("/proc/%d/status", pid)));
    return peak_memory;
}

void assert_no_blockage(const char *said)
{
    assert_lacks(said, "does not answer");
    assert_lacks(said, "does not come in");
    assert_lacks(said, "memory-map lock");
}
