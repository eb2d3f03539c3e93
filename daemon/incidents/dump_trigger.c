#include "daemon/incidents/dump_trigger.h"

#include "base/array.h"
#include "inspect/waits/wait_peek.h"

/* Threads are read one by one, so a younger cycle may never have existed. */
#define YOUNGEST_CYCLE (100 * MILLISECOND)

/* A cycle can close with no sign, so old waits are dumped again after this many pauses. */
enum { RECHECK_PAUSES = 30 };

/* Less urgent dumps stop earlier, so that idle workers cannot use up what a deadlock will need. */
static const struct {
    int64_t most_spent, longest_pause;
} limits[REASON_COUNT] = {
    [REASON_UNKNOWN_HOLDER] = {2 * SECOND, 32 * SECOND},
    [REASON_STALL] = {7 * SECOND, 32 * SECOND},
    [REASON_STUCK] = {17 * SECOND, 600 * SECOND},
};

void dump_trigger_clear(struct monitored_process *process)
{
    arrfree(process->locks);
    arrfree(process->watched);
    arrfree(process->reported);
}

/* One has exited, or has been in a new wait that can have a holder for two checks. */
static bool has_watched_thread_changed(struct monitored_process *process)
{
    bool has_changed = false;
    array_each(watched, process->watched) {
        struct sleeper sleeper;
        if (!wait_peek_at_thread(watched->tid, &sleeper))
            return true;
        uint64_t wait = wait_peek_fingerprint(&sleeper);
        has_changed |= wait && wait != watched->dumped_wait && wait == watched->last_wait;
        watched->last_wait = wait;
    }
    return has_changed;
}

/* Whether a wait that no dump has seen has lasted for a pause, or an old one is to be rechecked. */
static bool is_wait_due(const struct monitored_process *process, const struct sleeper *waiter,
                        int64_t since, int64_t now)
{
    int64_t pause = backoff_pause(process->backoffs[REASON_UNKNOWN_HOLDER], now);
    return (since > process->dumped_at - YOUNGEST_CYCLE && now - since >= pause) ||
           now - MAX(waiter->parked_since, process->dumped_at) >= RECHECK_PAUSES * pause;
}

void dump_trigger_update(struct monitored_process *process, struct tracked_lock *locks,
                         const struct process_sleepers *sleepers)
{
    lock_tracker_update(locks, process->locks, sleepers);
    arrfree(process->locks);
    process->locks = locks;
    process->checked_at = sleepers->now;

    bool has_any = false, is_due = false;
    for (size_t i = 0; i < sleepers->count; i++) {
        const struct sleeper *sleeper = &sleepers->threads[i];
        if (!wait_peek_has_unknown_holder(sleeper))
            continue;
        has_any = true;
        is_due |= is_wait_due(process, sleeper, sleeper->still_since, sleepers->now);
    }
    array_each(lock, locks) {
        if (!lock->has_unknown_holder)
            continue;
        has_any = true;
        int64_t since = MAX(lock->hold.began - BACKOFF_SHORTEST, lock->waiter.parked_since);
        is_due |= is_wait_due(process, &lock->waiter, since, sleepers->now);
    }
    if (!has_any)
        arrfree(process->watched);
    process->has_unknown_holder =
        backoff_is_over(process->backoffs[REASON_UNKNOWN_HOLDER], sleepers->now) &&
        (is_due || has_watched_thread_changed(process));
}

static enum dump_reason find_reason(const struct monitored_process *process, int64_t stall)
{
    int64_t now = process->checked_at;
    if (process->has_unreported && backoff_is_over(process->backoffs[REASON_STUCK], now))
        return REASON_STUCK;
    enum dump_reason most = process->has_unknown_holder ? REASON_UNKNOWN_HOLDER : REASON_NONE;
    array_each(lock, process->locks) {
        bool is_stuck = lock->is_cause && !lock->hold.is_reported_stuck &&
                        now - lock->waiter.parked_since >= YOUNGEST_CYCLE;
        if (!is_stuck && !lock_tracker_is_stall(lock, now, stall))
            continue;
        enum dump_reason reason = is_stuck ? REASON_STUCK : REASON_STALL;
        /* False alarms don't delay other locks. But each wait for a file lock has a new key. */
        bool backs_off =
            lock->was_false_alarm || lock->key == process->idle_key || lock->kind == WAIT_FILE_LOCK;
        if (!backs_off || backoff_is_over(process->backoffs[reason], now))
            most = MAX(most, reason);
    }
    return most;
}

struct dump_request dump_trigger_next(struct monitored_process *processes, int64_t stall,
                                      int64_t spent)
{
    struct dump_request best = {0};
    array_each(process, processes) {
        enum dump_reason reason = find_reason(process, stall);
        if (!reason || spent >= limits[reason].most_spent)
            continue;
        if (!best.process || reason > best.reason ||
            (reason == best.reason && process->dumped_at < best.process->dumped_at))
            best = (struct dump_request){process, reason, stall};
    }
    struct monitored_process *chosen = best.process;
    if (chosen) {
        backoff_note_attempt(&chosen->backoffs[best.reason], chosen->checked_at,
                             limits[best.reason].longest_pause);
        chosen->dumped_at = chosen->checked_at;
        chosen->has_unknown_holder = false;
        arrfree(chosen->watched);
    }
    return best;
}

void dump_trigger_note_failure(struct monitored_process *process)
{
    process->has_failed = true;
    array_each(lock, process->locks)
        lock->was_false_alarm = true;
}
