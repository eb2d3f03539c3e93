#include "report/dump/findings.h"

#include "base/array.h"
#include "report/dump/thread_selection.h"

/* In some pools, one worker holds a lock while it waits for work, and the rest queue on it. */
static bool takes_turns(const struct findings *findings, const struct dump_thread *waiter,
                        const struct dump_thread *root)
{
    const struct place *place = places_of(&findings->places, waiter);
    enum wait_purpose purpose = wait_purpose_of(&root->wait);
    return place && place->standing == STANDING_IN_TURN &&
           (purpose == PURPOSE_CONNECTION || purpose == PURPOSE_EVENT);
}

/* To wait for a child, a thread or input is ordinary, unless the one awaited cannot move. To wait
 * for a lock, or for room to write, is not. */
static bool is_trouble(const struct findings *findings, const struct dump_cause *cause)
{
    if (cause->kind != CAUSE_HOLDER)
        return true;
    if (findings_holds_only_idle_runtime(findings->dump, cause))
        return false;
    const struct dump_thread *root = dump_find_thread(findings->dump, cause->threads[0], NULL);
    if (root->state != DUMP_RUNNING && root->state != DUMP_SLEEPING)
        return true;
    SCOPED(array_free) thread_list behind = thread_selection_by_id(findings->dump, cause->behind);
    array_each(thread, behind) {
        const struct dump_wait *wait = &(*thread)->wait;
        /* Python's threads take turns to run. */
        if (wait->kind == WAIT_GIL && root->state == DUMP_RUNNING &&
            arrlenu(behind) < FINDINGS_CROWD)
            continue;
        if (wait->operation == OPERATION_WRITE || wait->operation == OPERATION_SEND ||
            (wait_purpose_of(wait) == PURPOSE_LOCK && !takes_turns(findings, *thread, root)))
            return true;
    }
    return false;
}

bool findings_holds_only_idle_runtime(const struct dump *dump, const struct dump_cause *cause)
{
    array_each(tid, cause->behind)
        if (!dump_find_thread(dump, *tid, NULL)->is_runtime_idle)
            return false;
    return cause->kind == CAUSE_HOLDER;
}

bool findings_has_trouble(const struct findings *findings)
{
    array_each(flag, findings->is_trouble)
        if (*flag)
            return true;
    return false;
}

bool findings_is_in_trouble(const struct findings *findings, const struct dump_thread *thread)
{
    return thread->cause && findings->is_trouble &&
           findings->is_trouble[thread->cause - findings->dump->causes];
}

/* A known cause or a hung mount says more than a pile-up would. */
static bool is_held_up_unexplained(const struct findings *findings,
                                   const struct dump_thread *thread)
{
    const struct place *place = places_of(&findings->places, thread);
    return place && place->standing == STANDING_HELD_UP && !thread->wait.mount.point &&
           !findings_is_in_trouble(findings, thread);
}

bool findings_is_piled_up(const struct findings *findings, const struct dump_thread *thread)
{
    return findings->pile_up && is_held_up_unexplained(findings, thread);
}

static thread_list *find_pile_up(const struct findings *findings)
{
    SCOPED(array_free) thread_list all = thread_selection_by_traits(findings->dump, 0, 0);
    SCOPED(array_free) thread_list held_up = NULL;
    array_each(thread, all)
        if (is_held_up_unexplained(findings, *thread))
            arrput(held_up, *thread);
    SCOPED(array_free_arrays)
    thread_list *groups = places_rank(&findings->places, findings->dump, held_up);
    return groups && arrlenu(groups[0]) >= FINDINGS_CROWD ? TAKE(groups) : NULL;
}

struct findings findings_make(const struct dump *dump)
{
    struct findings findings = {dump, .places = places_find(dump)};
    array_each(cause, dump->causes) {
        bool verdict = is_trouble(&findings, cause);
        arrput(findings.is_trouble, verdict);
    }
    findings.pile_up = find_pile_up(&findings);
    findings.goroutines = goroutine_places_find(dump);
    return findings;
}

void findings_clear(struct findings *findings)
{
    places_clear(&findings->places);
    arrfree(findings->is_trouble);
    arrfree(findings->goroutines);
    array_free_arrays(&findings->pile_up);
}
