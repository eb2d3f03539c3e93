#include "sampler/capture/stop_policy.h"

#include <limits.h>

#include "base/duration.h"

enum { BULK_TRANSFER = 16 << 10 };

/* In the kernel's clock ticks of CPU time, which are 10 ms. */
enum { FIRST_CLASSIFICATION = 3, LATER_CLASSIFICATIONS = 10 };

/* A thread with more of its time in the kernel than one part in this many prefers perf events. */
enum { SYSTEM_TIME_PARTS = 4 };

/* The CPU time that a thread may spend on a transfer between two looks that find it blocked there,
 * and the CPU time that it takes to leave a call on waking. */
#define TRANSFER_TIME (5 * MILLISECOND)
#define WAKING_TIME (30 * MICROSECOND)

/* When a stack is too large for a perf event, a stop replaces that sample. But the stop shows a
 * later moment, so large stacks would lose their share. Such a thread therefore gets no perf events
 * for this long. */
#define OUTGROWN_TIME (30 * SECOND)

static void classify(struct thread_capture *capture)
{
    uint64_t user = capture->stat.own.user_ticks - capture->classified_user_ticks;
    uint64_t system = capture->stat.own.system_ticks - capture->classified_system_ticks;
    bool is_first = capture->classified_user_ticks + capture->classified_system_ticks == 0;
    if (user + system < (is_first ? FIRST_CLASSIFICATION : LATER_CLASSIFICATIONS))
        return;
    capture->runs_mostly_user_code = system * SYSTEM_TIME_PARTS <= user + system;
    capture->classified_user_ticks = capture->stat.own.user_ticks;
    capture->classified_system_ticks = capture->stat.own.system_ticks;
}

/* User and system time are each rounded down, so only this many ticks prove over TRANSFER_TIME. */
enum { TICKS_TO_LEAVE_CALL = 3 };

static uint64_t ticks_used(struct thread_capture *capture)
{
    thread_capture_refresh(capture, 0);
    return capture->stat.own.user_ticks + capture->stat.own.system_ticks;
}

void stop_policy_note_call(struct thread_capture *capture, const struct system_call *call,
                           struct run_mark mark)
{
    capture->call_seen_at = mark;
    capture->call_run_time = 0;
    if (!machine_can_restart_calls && !capture->makes_fragile_calls)
        capture->makes_fragile_calls = system_call_may_fail_by_stop(capture->task.tid, call);
    if (system_call_transfer_size(thread_capture_remote(capture), call) > PIPE_BUF &&
        system_call_can_be_cut(capture->task.tid, call)) {
        capture->makes_long_transfers = true;
        capture->call_run_time = TRANSFER_TIME;
    } else if (system_call_may_hide_timeout(capture->task.tid, call)) {
        capture->call_run_time = WAKING_TIME;
    }
    if (mark.lacks_times && capture->call_run_time)
        capture->call_seen_ticks = ticks_used(capture);
}

bool stop_policy_let_wake(struct thread_capture *capture, struct run_mark mark)
{
    /* The counter of CPU time lags while a thread is on a CPU, so it may have been there for a
     * microsecond or for milliseconds. */
    if (capture->call_run_time != WAKING_TIME || mark.run_time != capture->call_seen_at.run_time ||
        mark.arrivals == capture->call_seen_at.arrivals || mark.lacks_times)
        return false;
    for (int64_t end = clock_now() + WAKING_TIME; clock_now() < end;)
        continue;
    struct run_mark after;
    if (task_read_mark(&capture->task, &after) && after.run_time == mark.run_time)
        capture->call_run_time = 0;
    return true;
}

bool stop_policy_is_in_call(struct thread_capture *capture, struct run_mark mark)
{
    if (mark.lacks_times)
        return capture->call_run_time &&
               ticks_used(capture) - capture->call_seen_ticks < TICKS_TO_LEAVE_CALL;
    return mark.arrivals && mark.run_time - capture->call_seen_at.run_time < capture->call_run_time;
}

void stop_policy_note_outgrown_event(struct thread_capture *capture)
{
    capture->outgrew_event_at = clock_now();
    if (!capture->makes_long_transfers)
        capture->makes_long_transfers = task_mean_transfer(&capture->task) >= BULK_TRANSFER;
}

bool stop_policy_outgrows_event(const struct thread_capture *capture)
{
    return capture->outgrew_event_at && clock_now() - capture->outgrew_event_at < OUTGROWN_TIME;
}

bool stop_policy_allows_proof(const struct thread_capture *capture)
{
    return capture->runs_mostly_user_code && !capture->stat.priority &&
           address_space_plan_proof(capture->space).count;
}

bool stop_policy_prefers_perf(struct thread_capture *capture, bool is_preferred)
{
    classify(capture);
    bool dislikes_stops = !capture->runs_mostly_user_code || capture->stat.priority ||
                          is_preferred || !machine_can_restart_calls;
    return capture->makes_long_transfers ||
           (dislikes_stops && !stop_policy_outgrows_event(capture)) ||
           address_space_was_slow(capture->space);
}
