/* Targets with real-time threads, which can keep the sampler from running. */
#include "base/array.h"
#include "tests/harness/sick_host.h"

static const struct {
    const char *prefix, *stop;
} ways[] = {
    {"", "running"},
    {"forbid perf_event_open --", "running"},
    {"", "all"},
};

LONELY_TEST_EACH(real_time_thread_is_not_kept_stopped_behind_lower_priorities, COUNT_OF(ways))
{
    struct child target = sick_target_start("priorities");
    /* On the CPUs that the target takes, and often, so that many bursts begin during a stop. */
    struct child recorder =
        child_start("taskset -c %s %s stacktap record %d -r 5000 --stop %s -o out.folded",
                    child_read_line(&target), ways[_i].prefix, target.pid, ways[_i].stop);
    recording_await_start(&recorder);
    target_nudge(&target);
    ck_assert_str_eq(child_read_line(&target), "0");
    ck_assert_int_gt(stacks_count(recording_finish(&recorder), "main;count_long_stops"), 100);
}
