#include "daemon/incidents/dump_trigger.h"

#include "base/array.h"
#include "inspect/waits/wait_peek.h"

/* Threads are read one by one, so a younger cycle may never have existed. */
#define YOUNGEST_CYCLE (100 * MILLISECOND)

/* A cycle can close with no sign, so old waits are dumped again after this many pauses. */
enum { RECHECK_PAUSES = 30 };

/* CPU time not yet earned back. Only REASON_STUCK may go past the budget, as far as the limit. */
#define BUDGET (7 * SECOND)
#define OVERDRAFT_LIMIT (10 * SECOND)

/* Among so many processes, guesses would use up any budget. So they start only while less than this
 * is spent. Below zero, it is what would have been earned since all was paid back. */
enum { MANY_PROCESSES = 64 };
static const int64_t guessing_budgets[] = {[SUSPICION_OLD_WAIT] = -150 * MILLISECOND,
                                           [SUSPICION_NEW_WAIT] = 200 * MILLISECOND,
                                           [SUSPICION_HELD_UP] = BUDGET};

#define LONGEST_PAUSE (32 * SECOND)
#define LONGEST_STUCK_PAUSE (600 * SECOND) /* also after a failure */

void dump_trigger_clear(struct monitored_process *process)
{
    arrfree(process->locks);
    arrfree(process->watched);
    arrfree(process->reported);
}

/* Whether a watched thread has exited, or has begun a wait that may close a cycle. A new wait
 * counts only once two checks in a row have seen it. */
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

/* With no timeout. Only a dump can tell whether they are locks, since that takes names. */
static bool are_all_on_futexes(const struct process_sleepers *sleepers)
{
    for (size_t i = 0; i < sleepers->count; i++)
        if (!wait_peek_is_endless_futex(&sleepers->threads[i]))
            return false;
    return sleepers->count == sleepers->total;
}

static enum suspicion suspicion_of(const struct monitored_process *process,
                                   const struct sleeper *sleeper)
{
    if (sleeper->kind == WAIT_FILE_LOCK ||
        system_call_traits(sleeper->call.number)->transfer == TRANSFER_OUT)
        return SUSPICION_HELD_UP;
    return sleeper->still_since > MAX(process->dumped_at, process->first_checked_at)
               ? SUSPICION_NEW_WAIT
               : SUSPICION_OLD_WAIT;
}

void dump_trigger_update(struct monitored_process *process, struct tracked_lock *locks,
                         const struct process_sleepers *sleepers)
{
    lock_tracker_update(locks, process->locks, sleepers);
    arrfree(process->locks);
    process->locks = locks;
    if (!sleepers->last_check)
        process->first_checked_at = sleepers->now;
    process->checked_at = sleepers->now;
    process->suspicion = SUSPICION_OLD_WAIT;

    bool has_any = false, is_due = false, may_be_deadlocked = are_all_on_futexes(sleepers);
    for (size_t i = 0; i < sleepers->count; i++) {
        const struct sleeper *sleeper = &sleepers->threads[i];
        if (!may_be_deadlocked && !wait_peek_has_unknown_holder(sleeper))
            continue;
        has_any = true;
        process->suspicion = MAX(process->suspicion, suspicion_of(process, sleeper));
        is_due |= is_wait_due(process, sleeper, sleeper->still_since, sleepers->now);
    }
    array_each(lock, locks) {
        if (!lock->has_unknown_holder)
            continue;
        has_any = true;
        process->suspicion = lock->kind == WAIT_JOIN ? process->suspicion : SUSPICION_HELD_UP;
        int64_t since = MAX(lock->hold.began - BACKOFF_SHORTEST, lock->waiter.parked_since);
        is_due |= is_wait_due(process, &lock->waiter, since, sleepers->now);
    }
    if (!has_any)
        arrfree(process->watched);
    bool is_over = backoff_is_over(process->backoffs[REASON_UNKNOWN_HOLDER], sleepers->now);
    bool has_changed = is_over && !is_due && has_watched_thread_changed(process);
    process->has_unknown_holder = is_over && (is_due || has_changed);
    if (has_changed)
        process->suspicion = MAX(process->suspicion, SUSPICION_NEW_WAIT);
}

static enum dump_reason find_reason(const struct monitored_process *process, int64_t stall)
{
    int64_t now = process->checked_at;
    if (process->failure_pause && now - process->dumped_at < process->failure_pause)
        return REASON_NONE;
    if (process->has_unreported)
        return REASON_STUCK;
    enum dump_reason most = process->has_unknown_holder ? REASON_UNKNOWN_HOLDER : REASON_NONE;
    array_each(lock, process->locks) {
        bool is_stuck = lock->is_cause && !lock->hold.is_reported_stuck &&
                        now - lock->waiter.parked_since >= YOUNGEST_CYCLE;
        if (!is_stuck && !lock_tracker_is_stall(lock, now, stall))
            continue;
        enum dump_reason reason = is_stuck ? REASON_STUCK : REASON_STALL;
        /* False alarms don't delay other locks. But each wait for a file lock has a new key. */
        bool backs_off = lock->hold.was_false_alarm || lock->key == process->idle_key ||
                         lock->kind == WAIT_FILE_LOCK;
        if (!backs_off || backoff_is_over(process->backoffs[reason], now))
            most = MAX(most, reason);
    }
    return most;
}

/* REASON_STUCK goes first, and the other two take turns. Once it has used up its overdraft, it
 * waits until the budget has room and one of the others has had a turn. So none can starve. */
static enum dump_reason choose_reason(struct dump_budget *budget,
                                      struct monitored_process *const due[REASON_COUNT])
{
    bool may_overdraw = !budget->is_exhausted && budget->spent < OVERDRAFT_LIMIT;
    bool has_room = budget->spent < BUDGET;
    budget->is_exhausted = !may_overdraw && !has_room;
    if (due[REASON_STUCK] && may_overdraw)
        return REASON_STUCK;
    if (!has_room)
        return REASON_NONE;
    if (!due[REASON_STALL] && !due[REASON_UNKNOWN_HOLDER])
        return due[REASON_STUCK] ? REASON_STUCK : REASON_NONE;
    budget->was_stall = due[REASON_STALL] && !(budget->was_stall && due[REASON_UNKNOWN_HOLDER]);
    return budget->was_stall ? REASON_STALL : REASON_UNKNOWN_HOLDER;
}

/* Among few, each gets its turn soon enough. */
static bool goes_before(const struct monitored_process *process,
                        const struct monitored_process *other, bool by_suspicion)
{
    if (by_suspicion && process->suspicion != other->suspicion)
        return process->suspicion > other->suspicion;
    return process->dumped_at < other->dumped_at;
}

struct dump_request dump_trigger_next(struct monitored_process *processes, int64_t stall,
                                      struct dump_budget *budget)
{
    struct monitored_process *due[REASON_COUNT] = {0};
    bool are_many = arrlenu(processes) > MANY_PROCESSES;
    array_each(process, processes) {
        enum dump_reason reason = find_reason(process, stall);
        bool by_suspicion = are_many && reason == REASON_UNKNOWN_HOLDER;
        if (by_suspicion && budget->spent >= guessing_budgets[process->suspicion])
            continue;
        if (reason && (!due[reason] || goes_before(process, due[reason], by_suspicion)))
            due[reason] = process;
    }
    enum dump_reason reason = choose_reason(budget, due);
    struct monitored_process *chosen = due[reason];
    if (chosen) {
        backoff_note_attempt(&chosen->backoffs[reason], chosen->checked_at,
                             reason == REASON_STUCK ? LONGEST_STUCK_PAUSE : LONGEST_PAUSE);
        chosen->dumped_at = chosen->checked_at;
        chosen->has_unknown_holder = false;
        arrfree(chosen->watched);
    }
    return (struct dump_request){chosen, reason, stall};
}

void dump_trigger_note_failure(struct monitored_process *process)
{
    process->failure_pause = MIN(2 * process->failure_pause ?: SECOND, LONGEST_STUCK_PAUSE);
}
