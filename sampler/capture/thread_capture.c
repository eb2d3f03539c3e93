#include "sampler/capture/thread_capture.h"

#include <limits.h>

#include "base/duration.h"

/* In the kernel's clock ticks of CPU time, which are 10 ms. */
enum { FIRST_JUDGEMENT = 3, LATER_JUDGEMENTS = 10 };

/* A thread with more of its time in the kernel than one part in this many is fragile. */
enum { SYSTEM_TIME_PARTS = 4 };

/* The CPU time that a thread may spend on a transfer between two sightings of it blocked there, and
 * the CPU time that it takes to leave a call on waking. */
#define TRANSFER_TIME (5 * MILLISECOND)
#define WAKING_TIME (30 * MICROSECOND)

/* A stop that replaces a cut probe shows another moment, so stacks that a probe cannot hold would
 * lose their share. After one, probes are avoided for long enough to make that rare. */
#define OUTGROWN_TIME (30 * SECOND)

static void judge(struct subject *subject)
{
    uint64_t user = subject->stat.user_ticks - subject->judged_user_ticks;
    uint64_t system = subject->stat.system_ticks - subject->judged_system_ticks;
    bool is_first = subject->judged_user_ticks + subject->judged_system_ticks == 0;
    if (user + system < (is_first ? FIRST_JUDGEMENT : LATER_JUDGEMENTS))
        return;
    subject->lives_in_user_code = system * SYSTEM_TIME_PARTS <= user + system;
    subject->judged_user_ticks = subject->stat.user_ticks;
    subject->judged_system_ticks = subject->stat.system_ticks;
}

bool subject_open(struct subject *subject, struct task task, struct address_space *space)
{
    *subject = (struct subject){.task = task, .space = space, .first_seen_at = clock_now()};
    return subject_refresh(subject, 0);
}

bool subject_refresh(struct subject *subject, int64_t age)
{
    int64_t now = clock_now();
    if (now - subject->stat_read_at < age)
        return true;
    if (!task_read_stat(&subject->task, &subject->stat, subject->was_running) ||
        subject->stat.is_exiting)
        return false;
    subject->stat_read_at = now;
    judge(subject);
    return true;
}

void subject_note_call(struct subject *subject, const struct system_call *call,
                       struct run_mark mark)
{
    subject->delicate_from = mark;
    subject->delicate_for = 0;
    if (system_call_transfer_size(subject_remote(subject), call) > PIPE_BUF &&
        system_call_can_be_cut(subject->task.tid, call)) {
        subject->makes_long_transfers = true;
        subject->delicate_for = TRANSFER_TIME;
    } else if (system_call_may_hide_timeout(subject->task.tid, call)) {
        subject->delicate_for = WAKING_TIME;
    }
}

bool subject_let_wake(struct subject *subject, struct run_mark mark)
{
    /* The counter of CPU time lags while a thread is on a CPU, so it may have been there for a
     * microsecond or for milliseconds. */
    if (subject->delicate_for != WAKING_TIME || mark.run_time != subject->delicate_from.run_time ||
        mark.arrivals == subject->delicate_from.arrivals)
        return false;
    for (int64_t end = clock_now() + WAKING_TIME; clock_now() < end;)
        continue;
    struct run_mark after;
    if (task_read_mark(&subject->task, &after) && after.run_time == mark.run_time)
        subject->delicate_for = 0;
    return true;
}

bool subject_is_midway(const struct subject *subject, struct run_mark mark)
{
    return mark.arrivals && mark.run_time - subject->delicate_from.run_time < subject->delicate_for;
}

bool subject_is_fragile(const struct subject *subject)
{
    bool outgrows_probe =
        subject->outgrew_probe_at && clock_now() - subject->outgrew_probe_at < OUTGROWN_TIME;
    return subject->makes_long_transfers || (!subject->lives_in_user_code && !outgrows_probe);
}
