#include "report/dump/thread_selection.h"

#include "base/array.h"

thread_list thread_selection_by_id(const struct dump *dump, const pid_t *tids)
{
    thread_list threads = NULL;
    array_each(tid, tids) {
        const struct dump_thread *thread = dump_find_thread(dump, *tid, NULL);
        if (thread)
            arrput(threads, thread);
    }
    return threads;
}

static unsigned traits_of(const struct dump_thread *thread)
{
    const struct dump_activity *activity = &thread->activity;
    return (thread->state == DUMP_RUNNING ? TRAIT_RUNNING : 0) |
           (dump_state_is_stopped(thread->state) ? TRAIT_STOPPED : 0) |
           (thread->state == DUMP_FROZEN ? TRAIT_FROZEN : 0) |
           (activity->was_watched ? TRAIT_WATCHED : 0) |
           (activity->never_moved ? TRAIT_NEVER_MOVED : 0) |
           (activity->cpu_share >= BUSY_SHARE ? TRAIT_BUSY : 0) |
           (activity->queued_share >= STARVED_SHARE ? TRAIT_STARVED : 0);
}

thread_list thread_selection_by_traits(const struct dump *dump, unsigned wanted, unsigned unwanted)
{
    thread_list threads = NULL;
    array_each(process, dump->processes)
        array_each(thread, process->threads)
            if (process->is_target && (traits_of(thread) & (wanted | unwanted)) == wanted)
                arrput(threads, thread);
    return threads;
}
