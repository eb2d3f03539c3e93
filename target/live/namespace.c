#include "target/live/namespace.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

static uint64_t inode_of(struct proc_path path)
{
    struct stat status;
    return stat(path.text, &status) == 0 ? status.st_ino : 0;
}

uint64_t namespace_inode(pid_t tid, const char *type)
{
    return inode_of(proc_path("/proc/%d/ns/%s", tid, type));
}

bool namespace_is_ours(pid_t tid, const char *type)
{
    uint64_t ours = inode_of(proc_path("/proc/self/ns/%s", type));
    return !ours || ours == namespace_inode(tid, type);
}

bool namespace_is_initial_pid(void)
{
    return inode_of(proc_path("/proc/self/ns/pid")) == INITIAL_PID_NAMESPACE;
}

pid_t *namespace_ids(pid_t tid, enum namespace_id which)
{
    SCOPED(pointer_free) char *status = proc_peek_status(tid);
    pid_t *ids = NULL;
    const char *at = proc_field(status, which == NAMESPACE_GROUP_ID ? "NSpgid" : "NSpid");
    for (char *end;; at = end) {
        pid_t id = (pid_t)strtol(at, &end, 10);
        if (end == at)
            return ids;
        arrput(ids, id);
    }
}

pid_t namespace_inner_tid(pid_t tid)
{
    SCOPED(array_free)
    pid_t *ids = namespace_is_ours(tid, "pid") ? NULL : namespace_ids(tid, NAMESPACE_THREAD_ID);
    return ids ? arrlast(ids) : tid;
}
