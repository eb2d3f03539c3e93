/* Waits for child processes. A call's ids are those of the caller's PID namespace. */
#include <linux/kcmp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "inspect/waits/waiter.h"
#include "target/live/descriptor.h"
#include "target/live/lookup.h"
#include "target/live/namespace.h"
#include "target/live/task.h"

enum { ID_IS_PIDFD = 3 }; /* P_PIDFD, which older C libraries lack */

/* Which children a call waits for. */
struct selection {
    bool is_all;
    enum namespace_id by;
    pid_t id;
    size_t level; /* of the namespace that `id` is in; ours is 0 */
};

/* Group 0 means the caller's own. */
static struct selection select_group(const struct waiter *waiter, pid_t group, size_t level)
{
    if (group)
        return (struct selection){false, NAMESPACE_GROUP_ID, group, level};
    SCOPED(array_free) pid_t *own = namespace_ids(waiter->tid, NAMESPACE_GROUP_ID);
    return (struct selection){false, NAMESPACE_GROUP_ID, own ? own[0] : 0, 0};
}

static struct selection read_selection(const struct waiter *waiter)
{
    SCOPED(array_free) pid_t *own = namespace_ids(waiter->tid, NAMESPACE_THREAD_ID);
    size_t level = own ? arrlenu(own) - 1 : 0;
    int first = (int)waiter->call.arguments[0], second = (int)waiter->call.arguments[1];
    bool is_waitid = waiter->call.number == SYS_waitid;
    if (first == (is_waitid ? P_ALL : -1))
        return (struct selection){.is_all = true};
    if (is_waitid ? first == P_PGID : first <= 0)
        return select_group(waiter, is_waitid ? second : (pid_t)(0U - (unsigned)first), level);
    if (is_waitid && first == ID_IS_PIDFD)
        return (struct selection){.by = NAMESPACE_THREAD_ID,
                                  .id = descriptor_pidfd_process(waiter->tid, second)};
    return (struct selection){false, NAMESPACE_THREAD_ID, is_waitid ? second : first, level};
}

static bool is_selected(struct selection selection, pid_t child)
{
    if (selection.is_all)
        return true;
    if (selection.level == 0 && selection.by == NAMESPACE_THREAD_ID)
        return child == selection.id;
    SCOPED(array_free) pid_t *ids = namespace_ids(child, selection.by);
    return selection.level < arrlenu(ids) && ids[selection.level] == selection.id;
}

/* The caller of vfork() waits for as long as the child shares its memory. */
static void describe_vfork(const struct waiter *waiter, struct dump_wait *wait)
{
    SCOPED(array_free) pid_t *children = task_peek_children(waiter->tid);
    array_each(child, children)
        if (syscall(SYS_kcmp, waiter->tid, *child, KCMP_VM, 0, 0) == 0)
            wait_add_process(wait, *child);
    bool is_vfork = waiter->call.number == SYS_vfork ||
                    (waiter->call.number == SYS_clone && waiter->call.arguments[0] & CLONE_VFORK);
    if (!wait->holders && !is_vfork)
        return;
    wait->is_timed = false;
    wait->operation = OPERATION_VFORK;
}

/* Any thread of a process may wait for a child that another of its threads started. */
static const pid_t *all_children(const struct waiter *waiter)
{
    struct wait_lookups *lookups = waiter->lookups;
    if (lookups->parent == waiter->pid)
        return lookups->children;
    lookups->parent = waiter->pid;
    arrfree(lookups->children);
    lookups->children = lookup_children(waiter->pid);
    return lookups->children;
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
