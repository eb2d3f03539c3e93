#include "target/live/heirs.h"

#include <errno.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "target/live/namespace.h"
#include "target/live/process.h"

enum { USER_IDS = 4 }; /* real, effective, saved and file system */

struct relative {
    pid_t pid, session;
    struct relative *parent; /* or NULL */
    pid_t parent_pid;
    uint64_t start_ticks;
    bool is_hidden; /* even its ancestry is */

    bool has_details; /* the rest, which few are asked for */
    bool is_init;     /* of any PID namespace */
    uid_t users[USER_IDS];
    uint64_t cgroup; /* a hash */
};

static struct relative *find(const struct heirs *heirs, pid_t pid)
{
    return array_find(heirs->all, &pid, proc_compare_ids);
}

static bool descends_from(const struct relative *process, const struct relative *ancestor)
{
    while (process && process != ancestor)
        process = process->parent;
    return process;
}

static void read_tree(struct heirs *heirs)
{
    SCOPED(array_free) pid_t *pids = process_list_all();
    array_sort(pids, proc_compare_ids);
    array_each(pid, pids) {
        struct proc_stat stat = {0};
        bool is_read = process_read_thread_stat(*pid, *pid, &stat);
        if (is_read || errno == EACCES || errno == EPERM)
            arrput(heirs->all, ((struct relative){*pid, stat.session, .parent_pid = stat.parent,
                                                  stat.start_ticks, !is_read}));
    }
    /* A PID that was reused meanwhile must not make a loop. */
    array_each(process, heirs->all) {
        struct relative *parent = find(heirs, process->parent_pid);
        process->parent = descends_from(parent, process) ? NULL : parent;
    }
}

static const struct relative *with_details(struct relative *process)
{
    if (process->has_details)
        return process;
    process->has_details = true;
    SCOPED(pointer_free) char *status = proc_peek_status(process->pid);
    uid_t *users = process->users;
    sscanf(proc_field(status, "Uid"), "%u %u %u %u", &users[0], &users[1], &users[2], &users[3]);
    SCOPED(array_free) pid_t *ids = namespace_ids(process->pid, NAMESPACE_THREAD_ID);
    process->is_init = ids && arrlast(ids) == 1;
    size_t size = 0;
    SCOPED(pointer_free)
    char *cgroup = proc_read_all(AT_FDCWD, proc_path("/proc/%d/cgroup", process->pid).text, &size);
    process->cgroup = cgroup ? hash_bytes(cgroup, size) : 0;
    return process;
}

static bool runs_as(struct relative *process, uid_t user)
{
    for (size_t i = 0; i < USER_IDS; i++)
        if (with_details(process)->users[i] == user)
            return true;
    return false;
}

/* NULL if those that have the pipe share no ancestor that we can see. */
static struct relative *find_maker(const struct heirs *heirs, struct inherited_pipe pipe)
{
    struct relative *common = pipe.seen ? find(heirs, pipe.seen->pid) : NULL;
    array_each(file, pipe.seen) {
        const struct relative *holder = find(heirs, file->pid);
        while (common && holder && !descends_from(holder, common))
            common = common->parent;
    }
    for (struct relative *maker = common; maker; maker = maker->parent)
        if (runs_as(maker, pipe.owner))
            return maker;
    return common;
}

/* Nothing shows who made a pipe, so it may have been the parent. But one that starts a session for
 * its child, as init and sshd do, does not give it both ends. */
static bool may_have_given(struct relative *process, const struct relative *maker,
                           struct inherited_pipe pipe)
{
    if (pipe.lacks_an_end)
        return descends_from(maker, process);
    return process == maker->parent && process->session == maker->session &&
           runs_as(process, pipe.owner);
}

/* Many start within one tick of the clock. */
static bool is_older(const struct relative *process, const struct relative *other)
{
    return (COMPARE(process->start_ticks, other->start_ticks)
                ?: COMPARE(process->pid, other->pid)) < 0;
}

/* An orphan goes to an ancestor: init, or a service manager, which is outside its session. It keeps
 * its cgroup, and its session unless it starts a newer one. */
static bool may_be_orphan_of(const struct heirs *heirs, struct relative *process,
                             struct relative *maker)
{
    struct relative *adopter = process->parent;
    if (is_older(process, maker) || !adopter || !descends_from(maker, adopter) ||
        descends_from(maker, process) ||
        (adopter->session == maker->session && !with_details(adopter)->is_init))
        return false;
    if (process->session == maker->session)
        return true;
    /* A session that began outside our PID namespace shows as 0. */
    const struct relative *leader = find(heirs, process->session);
    return (leader ? !is_older(leader, maker) : process->session != 0) &&
           with_details(process)->cgroup == with_details(maker)->cgroup;
}

static bool may_have_inherited(const struct heirs *heirs, struct relative *process,
                               struct relative *maker)
{
    for (; process; process = process->parent)
        if (process == maker || process->is_hidden || may_be_orphan_of(heirs, process, maker))
            return true;
    return false;
}

pid_t *heirs_find(struct heirs *heirs, const pid_t *unreadable, struct inherited_pipe pipe)
{
    if (!unreadable)
        return NULL;
    if (!heirs->all)
        read_tree(heirs);
    struct relative *maker = find_maker(heirs, pipe);
    pid_t *found = NULL;
    array_each(pid, unreadable) {
        struct relative *process = find(heirs, *pid);
        if (process && (!maker || may_have_given(process, maker, pipe) ||
                        may_have_inherited(heirs, process, maker)))
            arrput(found, *pid);
    }
    return found;
}

void heirs_clear(struct heirs *heirs)
{
    arrfree(heirs->all);
}
