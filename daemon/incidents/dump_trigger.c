#include "daemon/incidents/dump_trigger.h"

#include "base/array.h"
#include "base/scope.h"
#include "inspect/waits/wait_peek.h"

/* Threads are read one by one, so a younger cycle may never have existed. */
#define YOUNGEST_CYCLE (100 * MILLISECOND)

enum { MOST_REPORTED = 4096 };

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

static enum dump_reason find_reason(const struct monitored_process *process, int64_t now,
                                    int64_t stall)
{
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

struct dump_request dump_trigger_next(struct monitored_process *processes, int64_t now,
                                      int64_t stall, int64_t spent)
{
    struct dump_request best = {.now = now, .stall = stall};
    array_each(process, processes) {
        enum dump_reason reason = find_reason(process, now, stall);
        if (!reason || spent >= limits[reason].most_spent)
            continue;
        if (!best.process || reason > best.reason ||
            (reason == best.reason && process->dumped_at < best.process->dumped_at))
            best = (struct dump_request){process, reason, now, stall};
    }
    struct monitored_process *chosen = best.process;
    if (chosen) {
        backoff_note_attempt(&chosen->backoffs[best.reason], now,
                             limits[best.reason].longest_pause);
        chosen->dumped_at = now;
        chosen->has_unknown_holder = false;
        arrfree(chosen->watched);
    }
    return best;
}

bool dump_trigger_contains(const uint64_t *hashes, uint64_t hash)
{
    array_each(known, hashes)
        if (*known == hash)
            return true;
    return false;
}

/* Checks went on during the dump, so the lock may be gone, or in other hands. */
static void apply_to_lock(struct monitored_process *process, const struct tracked_lock *dumped)
{
    struct tracked_lock *lock = lock_tracker_find(process->locks, dumped->key);
    if (dumped->idle_holder)
        process->idle_key = dumped->key;
    if (!lock)
        return;
    lock->was_false_alarm = dumped->was_false_alarm;
    lock->idle_holder = dumped->idle_holder;
    lock->idle_call = dumped->idle_call;
    if (lock->hold.began == dumped->hold.began) {
        lock->hold = dumped->hold;
        lock->stalled_since = MAX(lock->stalled_since, dumped->stalled_since);
    }
}

void dump_trigger_note_failure(struct monitored_process *process)
{
    process->has_failed = true;
    array_each(lock, process->locks)
        lock->was_false_alarm = true;
}

void dump_trigger_apply(struct monitored_process *process, enum dump_reason reason,
                        const struct dump_findings *findings)
{
    process->has_failed = false;
    if (findings->has_incident)
        process->backoffs[reason] = (struct backoff){0};
    array_each(lock, findings->locks)
        apply_to_lock(process, lock);
    array_each(watched, findings->watched)
        arrput(process->watched, *watched);
    array_each(hash, findings->reported) {
        if (dump_trigger_contains(process->reported, *hash))
            continue;
        if (arrlenu(process->reported) == MOST_REPORTED)
            arrdel(process->reported, 0);
        arrput(process->reported, *hash);
    }
    process->has_unreported =
        findings->has_unreported && arrlenu(process->reported) < MOST_REPORTED;
}

void dump_trigger_clear_findings(struct dump_findings *findings)
{
    arrfree(findings->locks);
    arrfree(findings->watched);
    arrfree(findings->reported);
}
