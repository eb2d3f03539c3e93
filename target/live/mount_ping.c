#include "target/live/mount_ping.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/duration.h"
#include "base/scope.h"
#include "target/live/proc.h"

struct request {
    char path[PATH_MAX];
    uint64_t device;
    uid_t uid; /* the thread's */
    gid_t gid;
    _Atomic bool is_sent;
};

static void ask(void *data, struct proxy_fds *fds)
{
    (void)fds;
    struct request *request = data;
    SCOPED(fd_close) int point = open(request->path, O_PATH | O_NOFOLLOW);
    struct statx status;
    if (statx(point, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) != 0 ||
        makedev(status.stx_dev_major, status.stx_dev_minor) != request->device)
        return; /* another mount covers it */
    request->is_sent = true;
    struct statfs answer;
    if (fstatfs(point, &answer) != 0 || answer.f_bsize || answer.f_namelen)
        return;
    /* For all but its owner, even root, the kernel itself answers for a FUSE mount, with zeros. */
    if (setresgid(request->gid, request->gid, request->gid) == 0 &&
        setresuid(request->uid, request->uid, request->uid) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0)
        fstatfs(point, &answer);
}

static bool prepare_nothing(void)
{
    return true;
}

struct proxy *mount_ping_start(pid_t tid, const struct mount_entry *mount)
{
    SCOPED(pointer_free) char *status = proc_peek_status(tid);
    /* Private, since it may change its user. */
    struct proxy *ping = status ? proxy_create_private(prepare_nothing) : NULL;
    if (!ping)
        return NULL;
    struct request *request = proxy_data(ping);
    snprintf(request->path, sizeof request->path, "/proc/%d/root%s", tid, mount->point);
    request->device = mount->device;
    request->uid = (uid_t)strtoul(proc_field(status, "Uid"), NULL, 10);
    request->gid = (gid_t)strtoul(proc_field(status, "Gid"), NULL, 10);
    proxy_call(ping, ask, NULL, MILLISECOND);
    return ping;
}

enum ping_state mount_ping_state(struct proxy *ping)
{
    if (!ping || !proxy_is_busy(ping))
        return PING_OVER;
    const struct request *request = proxy_data(ping);
    return request->is_sent ? PING_UNANSWERED : PING_LOOKING_UP;
}
