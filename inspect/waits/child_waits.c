/* Waits for child processes. A call's ids are those of the caller's PID namespace. */
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "inspect/waits/waiter.h"
#include "target/live/task.h"

enum { ID_IS_PIDFD = 3 }; /* P_PIDFD, which older C libraries lack */

/* The children whose `field` in /proc/PID/status holds `id`; all of them if there is no field. */
struct selection {
    const char *field;
    pid_t id;
    size_t level; /* of the namespace that `id` is in; ours is 0 */
};

/* A thread's ids in each namespace from ours inwards, as an array that the caller frees. */
static pid_t *read_ids(pid_t tid, const char *field)
{
    SCOPED(pointer_free) char *status = proc_peek_status(tid);
    pid_t *ids = NULL;
    const char *at = proc_field(status ?: "", field);
    for (char *end;; at = end) {
        pid_t id = (pid_t)strtol(at, &end, 10);
        if (end == at)
            return ids;
        arrput(ids, id);
    }
}

static struct selection select_group(const struct waiter *waiter, pid_t group, size_t level)
{
    if (group)
        return (struct selection){"NSpgid", group, level};
    SCOPED(array_free) pid_t *own = read_ids(waiter->tid, "NSpgid");
    return (struct selection){"NSpgid", own ? own[0] : 0, 0};
}

static struct selection read_selection(const struct waiter *waiter)
{
    SCOPED(array_free) pid_t *own = read_ids(waiter->tid, "NSpid");
    size_t level = own ? arrlenu(own) - 1 : 0;
    int first = (int)waiter->call.arguments[0], second = (int)waiter->call.arguments[1];
    bool is_waitid = waiter->call.number == SYS_waitid;
    if (first == (is_waitid ? P_ALL : -1))
        return (struct selection){0};
    if (is_waitid ? first == P_PGID : first <= 0)
        return select_group(waiter, is_waitid ? second : (pid_t)(0U - (unsigned)first), level);
    if (!is_waitid || first != ID_IS_PIDFD)
        return (struct selection){"NSpid", is_waitid ? second : first, level};
    char info[512] = "";
    proc_read(AT_FDCWD, proc_path("/proc/%d/fdinfo/%d", waiter->tid, second).text, info,
              sizeof info);
    return (struct selection){"NSpid", (pid_t)strtol(proc_field(info, "Pid"), NULL, 10), 0};
}

static bool is_selected(struct selection selection, pid_t child)
{
    if (!selection.field)
        return true;
    if (selection.level == 0 && strcmp(selection.field, "NSpid") == 0)
        return child == selection.id;
    SCOPED(array_free) pid_t *ids = read_ids(child, selection.field);
    return selection.level < arrlenu(ids) && ids[selection.level] == selection.id;
}

/* Its parent waits for as long as the child of a vfork() borrows its memory. */
static void describe_vfork(const struct waiter *waiter, struct dump_wait *wait)
{
    SCOPED(array_free) pid_t *children = task_peek_children(waiter->tid);
    array_each(child, children)
        if (syscall(SYS_kcmp, waiter->tid, *child, KCMP_VM, 0, 0) == 0)
            wait_add_process(wait, *child);
    if (!wait->holders && waiter->call.number != SYS_vfork)
        return;
    wait->is_timed = false;
    wait->operation = OPERATION_VFORK;
}

/* A thread may wait for the children of any other. */
static const pid_t *all_children(const struct waiter *waiter)
{
    struct child_list *list = waiter->children;
    if (list->parent == waiter->pid)
        return list->pids;
    list->parent = waiter->pid;
    array_clear(list->pids);
    SCOPED(array_free) pid_t *tids = proc_list_threads(waiter->pid);
    array_each(tid, tids) {
        SCOPED(array_free) pid_t *children = task_peek_children(*tid);
        array_each(child, children)
            arrput(list->pids, *child);
    }
    return list->pids;
}

void child_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    long number = waiter->call.number;
    if (number != SYS_wait4 && number != SYS_waitid) {
        describe_vfork(waiter, wait);
        return;
    }
    struct selection selection = read_selection(waiter);
    const pid_t *children = all_children(waiter);
    array_each(child, children)
        if (is_selected(selection, *child))
            wait_add_process(wait, *child);
    wait->operation = OPERATION_WAIT_CHILD;
    wait->count = arrlenu(wait->holders);
    wait->is_timed = false;
    /* A debugger waits with __WALL, for tracees that need not be its children. */
    wait->has_other_ways_out =
        !wait->count || (waiter->call.arguments[number == SYS_wait4 ? 2 : 3] & __WALL);
}
