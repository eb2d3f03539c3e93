#include "tests/harness/life_events.h"

#include <unistd.h>

#include "base/text.h"
#include "target/live/proc.h"
#include "tests/harness/require.h"

const char *life_events_program(enum way way, const char *built)
{
    /* A copy, since the build directory may be closed to another user. */
    const char *name = text_base_name(built);
    if (access(name, X_OK) != 0)
        run_ok("install -m 755 '%s' .", test_built(built));
    bool changes_user = way == WAY_USER && geteuid() == 0;
    return test_format(
        "%s./%s", changes_user ? "setpriv --reuid 65534 --regid 65534 --clear-groups " : "", name);
}

const char *life_events_recorder(enum way way)
{
    if (way == WAY_NEVER)
        require_perf();
    const char *stop = way == WAY_ALL ? "all" : way == WAY_NEVER ? "never" : "running";
    return test_format("%s record -o out.folded --stats stats.json --stop %s",
                       life_events_program(way, "stacktap"), stop);
}

struct child life_events_start(enum way way, const char *arguments)
{
    return target_start(
        test_format("%s %s", life_events_program(way, "targets/life_events"), arguments));
}

struct child life_events_record(enum way way, pid_t pid, const char *options)
{
    struct child recorder = child_start("%s %d %s", life_events_recorder(way), pid, options);
    recording_await_start(&recorder);
    return recorder;
}

char *life_events_recording_of(enum way way, pid_t pid, const char *options)
{
    struct child recorder =
        life_events_record(way, pid, test_format("-d 300ms -r 500 %s", options));
    return recording_finish(&recorder);
}

void life_events_await_state(pid_t pid, char state)
{
    for (struct proc_stat stat;; usleep(1000)) {
        ck_assert(proc_read_stat(AT_FDCWD, proc_path("/proc/%d/stat", pid).text, &stat));
        if (stat.state == state)
            return;
    }
}

void life_events_assert_free(struct child *target)
{
    target_nudge(target);
    ck_assert_str_eq(child_read_line(target), "alive");
    const char *held = "^(TracerPid:.[1-9]|State:.[tT])";
    ck_assert_str_eq(run("grep -E '%s' /proc/%d/task/*/status", held, target->pid).out, "");
}

void life_events_assert_threads(const char *folded, const char *pattern, double least, double most)
{
    double periods = (recording_stat("duration_seconds") - recording_stat("lost_seconds")) *
                     recording_stat("rate_asked");
    double threads = (double)stacks_count(folded, pattern) / periods;
    ck_assert_msg(threads >= least && threads <= most,
                  "'%s' has %.3f threads, not %g to %g:\n%.3000s", pattern, threads, least, most,
                  folded);
}
