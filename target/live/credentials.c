#include "target/live/credentials.h"

#include <linux/securebits.h>
#include <sys/prctl.h>

#include "base/proxy.h"
#include "base/scope.h"
#include "target/live/proc.h"

/* FUSE compares the real, the effective and the saved ids. */
static bool become(uid_t user, gid_t group)
{
    return setresgid(group, group, group) == 0 && setresuid(user, user, user) == 0;
}

struct credentials credentials_borrow(int process)
{
    struct credentials ours = {false, geteuid(), getegid()};
    SCOPED(pointer_free) char *status = proc_read_all(process, "status", NULL);
    if (!status || ours.user != 0 ||
        prctl(PR_SET_SECUREBITS, prctl(PR_GET_SECUREBITS) | SECBIT_NO_SETUID_FIXUP) != 0)
        return ours;
    proxy_retire_self();
    ours.are_changed = become((uid_t)strtoul(proc_field(status, "Uid"), NULL, 10),
                              (gid_t)strtoul(proc_field(status, "Gid"), NULL, 10));
    if (!ours.are_changed)
        become(ours.user, ours.group);
    return ours;
}

void credentials_restore(const struct credentials *ours)
{
    if (ours->are_changed && !become(ours->user, ours->group))
        _exit(EXIT_FAILURE);
}
