#include "target/live/new_tasks.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"

enum { MOST_READS = 128, STATUS_START_SIZE = 512 };

static bool add(struct new_tasks *tasks, pid_t id)
{
    char status[STATUS_START_SIZE];
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/status", id).text, status, sizeof status))
        return false;
    arrput(tasks->found, ((struct new_task){id, (pid_t)strtol(proc_field(status, "Tgid"), NULL, 10),
                                            (pid_t)strtol(proc_field(status, "PPid"), NULL, 10)}));
    return true;
}

/* The processes with ids between the two, which may have gone round. */
static void add_listed(struct new_tasks *tasks, pid_t after, pid_t before)
{
    SCOPED(array_free) pid_t *pids = proc_list(AT_FDCWD, "/proc");
    array_each(pid, pids)
        if (*pid > after && (*pid < before || before <= after))
            add(tasks, *pid);
    array_each(pid, pids)
        if (before <= after && *pid < before)
            add(tasks, *pid);
}

void new_tasks_look(struct new_tasks *tasks)
{
    array_clear(tasks->found);
    array_each(id, tasks->unseen)
        add(tasks, *id);
    array_clear(tasks->unseen);
    pid_t before = tasks->newest;
    tasks->newest = proc_read_load().newest_id;
    if (!before || before == tasks->newest)
        return;
    pid_t first = MAX(tasks->newest < before ? 1 : before + 1, tasks->newest - MOST_READS + 1);
    if (tasks->wants_every_process && first != before + 1)
        add_listed(tasks, before, first);
    for (pid_t id = first; id <= tasks->newest; id++)
        if (!add(tasks, id))
            arrput(tasks->unseen, id);
}

void new_tasks_clear(struct new_tasks *tasks)
{
    arrfree(tasks->unseen);
    arrfree(tasks->found);
}
