#include "report/dump/idle_processes.h"

#include "base/array.h"
#include "report/dump/findings.h"
#include "report/dump/thread_selection.h"

static bool awaits_reply(const struct dump_thread *thread)
{
    const struct dump_wait *wait = &thread->wait;
    return !wait->is_server &&
           (wait->kind == WAIT_SOCKET ||
            (wait->kind == WAIT_POLL && wait_purpose_of(wait) == PURPOSE_INPUT));
}

/* Its holder is unknown or was not read, so no cause says whether the wait is ordinary. */
static bool awaits_lock_unexplained(const struct findings *findings,
                                    const struct dump_thread *thread)
{
    const struct place *place = places_of(&findings->places, thread);
    return wait_purpose_of(&thread->wait) == PURPOSE_LOCK && !thread->is_behind_cause &&
           !thread->is_runtime_idle && !(place && place->standing == STANDING_IN_TURN);
}

static bool is_notable(const struct findings *findings, const struct dump_thread *thread)
{
    return thread->state != DUMP_SLEEPING || thread->blocks_event_loop ||
           thread->wait.mount.point || findings_is_in_trouble(findings, thread) ||
           findings_is_piled_up(findings, thread) || thread->wait.changes_hands ||
           awaits_lock_unexplained(findings, thread) ||
           thread->activity.cpu_share + thread->activity.queued_share >= BUSY_SHARE;
}

static void mark_thread(const struct dump *dump, bool *kept, pid_t tid)
{
    struct dump_process *process;
    if (dump_find_thread(dump, tid, &process))
        kept[process - dump->processes] = true;
}

/* With a client, its whole chain of waits is kept. */
static void mark_clients(const struct dump *dump, bool *kept)
{
    array_each(cause, dump->causes) {
        SCOPED(array_free) thread_list behind = thread_selection_by_id(dump, cause->behind);
        bool has_client = false;
        array_each(thread, behind)
            has_client |= awaits_reply(*thread);
        if (!has_client)
            continue;
        mark_thread(dump, kept, cause->threads[0]);
        array_each(thread, behind)
            if ((*thread)->wait.kind != WAIT_CHILD)
                mark_thread(dump, kept, (*thread)->tid);
    }
}

/* A flag for each process, which the caller frees. */
static bool *choose(const struct dump *dump)
{
    SCOPED(findings_clear) struct findings findings = findings_make(dump);
    bool *kept = memory_allocate(arrlenu(dump->processes), sizeof *kept);
    array_each(process, dump->processes) {
        kept[process - dump->processes] |= process->is_collecting;
        array_each(thread, process->threads)
            kept[process - dump->processes] |= is_notable(&findings, thread);
    }
    array_each(place, findings.goroutines)
        kept[place->process - dump->processes] |= place->standing != GOROUTINES_ORDINARY;
    mark_clients(dump, kept);
    return kept;
}

static void keep_present(const struct dump *dump, pid_t **tids)
{
    size_t count = 0;
    array_each(tid, *tids)
        if (dump_find_thread(dump, *tid, NULL))
            (*tids)[count++] = *tid;
    arrsetlen(*tids, count);
    if (!count)
        arrfree(*tids);
}

static void point_to(const struct dump *dump, const pid_t *tids, const struct dump_cause *from,
                     const struct dump_cause *to)
{
    array_each(tid, tids) {
        struct dump_thread *thread = dump_find_thread(dump, *tid, NULL);
        if (thread->cause == from) {
            thread->cause = to;
            thread->is_behind_cause &= to != NULL;
        }
    }
}

/* Only ordinary chains can have lost threads. */
static void mend_causes(struct dump *dump)
{
    size_t count = 0;
    array_each(cause, dump->causes) {
        keep_present(dump, &cause->threads);
        keep_present(dump, &cause->behind);
        bool remains = cause->threads && (cause->behind || cause->kind != CAUSE_HOLDER);
        struct dump_cause *to = remains ? &dump->causes[count++] : NULL;
        point_to(dump, cause->threads, cause, to);
        point_to(dump, cause->behind, cause, to);
        if (to) {
            *to = *cause;
        } else {
            arrfree(cause->threads);
            arrfree(cause->behind);
        }
    }
    arrsetlen(dump->causes, count);
    if (!count)
        arrfree(dump->causes);
}

/* Only targets: one that a wait has led to was counted when it was screened. */
static void count_dropped(struct dump_left_out *left_out, const struct dump_process *process)
{
    if (!process->is_target)
        return;
    left_out->idle += process->threads != NULL;
    if (process->problem && !process->has_exited && !left_out->denied++)
        left_out->denial = process->problem;
}

void idle_processes_drop(struct dump *dump)
{
    SCOPED(pointer_free) bool *kept = choose(dump);
    SCOPED(array_free) struct dump_process *all = TAKE(dump->processes);
    array_each(process, all) {
        /* One that a wait has led to was counted when it was screened. */
        if (kept[process - all]) {
            dump->left_out.idle -= !process->is_target && !process->problem && dump->left_out.idle;
            process->is_target = true;
            arrput(dump->processes, *process);
        } else {
            count_dropped(&dump->left_out, process);
            dump_process_clear(process);
        }
    }
    mend_causes(dump);
}
