#include "inspect/screening.h"

#include "base/array.h"
#include "base/text.h"
#include "target/live/access.h"
#include "target/live/freezer.h"
#include "target/live/process.h"
#include "target/live/task.h"

static bool is_idle_thread(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    struct blocked_place place;
    if (!process_read_thread_stat(pid, tid, &stat) || stat.is_exiting ||
        (stat.is_kernel_worker && stat.state == 'S'))
        return true;
    if (stat.state != 'S' || task_peek_activity(tid, &place) != ACTIVITY_BLOCKED)
        return false;
    long number = place.call.number;
    enum wait_kind kind = system_call_plain_wait_kind(&place.call);
    /* A thread that polls a socket may be awaiting a reply, so only epoll counts. */
    return kind == WAIT_SLEEP || kind == WAIT_SIGNAL || number == SYS_accept ||
           number == SYS_accept4 || text_starts_with(system_call_traits(number)->name, "epoll_");
}

static bool is_idle(struct freezer_cache *freezers, pid_t pid)
{
    SCOPED(array_free) pid_t *tids = proc_list_threads(pid);
    array_each(tid, tids)
        if (!is_idle_thread(pid, *tid))
            return false;
    /* Frozen by version 2 of cgroups, a thread still shows the call that it slept in. */
    return !freezer_find(freezers, pid);
}

static void note_if_blocked(struct dump *dump, pid_t pid, const struct proc_stat *stat)
{
    struct named_processes *blocked = &dump->left_out.blocked;
    if (stat->state == 'D' && blocked->count++ < COUNT_OF(blocked->first))
        blocked->first[blocked->count - 1] =
            (struct named_process){pid, dump_text(dump, "%s", stat->name)};
}

static bool may_read(struct dump *dump, pid_t pid)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    struct error error;
    struct proc_stat stat;
    if (access_check(directory, pid, &error))
        return true;
    if (proc_read_stat(directory, "stat", &stat) && !proc_has_ended(directory)) {
        if (!dump->left_out.denied++)
            dump->left_out.denial = dump_text(dump, "%s", error.message);
        note_if_blocked(dump, pid, &stat);
    }
    return false;
}

pid_t *screening_choose(struct dump *dump, const pid_t *pids, bool skips_idle)
{
    SCOPED(freezer_cache_clear) struct freezer_cache freezers = {0};
    pid_t *chosen = NULL;
    array_each(pid, pids) {
        if (skips_idle && is_idle(&freezers, *pid))
            dump->left_out.idle++;
        else if (may_read(dump, *pid))
            arrput(chosen, *pid);
    }
    return chosen;
}

void screening_add_kernel_threads(struct dump *dump)
{
    SCOPED(array_free) pid_t *pids = process_list_all();
    struct proc_stat stat;
    array_each(pid, pids)
        if (process_read_thread_stat(*pid, *pid, &stat) && stat.is_kernel_thread)
            note_if_blocked(dump, *pid, &stat);
}
