#include "sampler/target/system_call.h"

#include <linux/major.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "sampler/target/proc.h"

static bool stat_descriptor(pid_t tid, const struct system_call *call, struct statx *status)
{
    /* Without asking the file system, which may be the one that the target hangs on. */
    struct proc_path path = proc_path("/proc/%d/fd/%d", tid, (int)call->arguments[0]);
    return statx(AT_FDCWD, path.text, AT_STATX_DONT_SYNC, STATX_TYPE, status) == 0;
}

static bool descriptor_blocks(pid_t tid, const struct system_call *call)
{
    char text[256];
    struct proc_path path = proc_path("/proc/%d/fdinfo/%d", tid, (int)call->arguments[0]);
    return proc_read(AT_FDCWD, path.text, text, sizeof text) &&
           !(strtoul(proc_field(text, "flags"), NULL, 8) & O_NONBLOCK);
}

bool system_call_survives_stop(pid_t tid, const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    /* A socket may have a timeout that we cannot see; a pipe has none. */
    struct statx status;
    if (traits->transfer == TRANSFER_IN)
        return stat_descriptor(tid, call, &status) && S_ISFIFO(status.stx_mode);
    return traits->restart == RESTART_CLEAN;
}

bool system_call_may_hide_timeout(pid_t tid, const struct system_call *call)
{
    struct statx status;
    return system_call_traits(call->number)->transfer == TRANSFER_IN &&
           stat_descriptor(tid, call, &status) && S_ISSOCK(status.stx_mode);
}

static uint64_t vector_size(struct remote remote, uint64_t address, uint64_t count)
{
    struct iovec pieces[UIO_MAXIOV];
    size_t size = count <= UIO_MAXIOV ? count * sizeof *pieces : 0;
    count = remote_read(remote, address, pieces, size) / sizeof *pieces;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].iov_len;
    return total;
}

uint64_t system_call_transfer_size(struct remote remote, const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    if (traits->transfer == TRANSFER_NONE)
        return 0;
    if (traits->size == SIZE_IN_ARGUMENT)
        return call->arguments[traits->size_argument];
    if (traits->size == SIZE_IN_VECTOR)
        return vector_size(remote, call->arguments[1], call->arguments[2]);
    struct msghdr message;
    if (remote_read(remote, call->arguments[1], &message, sizeof message) != sizeof message)
        return 0;
    return vector_size(remote, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

bool system_call_can_be_cut(pid_t tid, const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    if (traits->transfer == TRANSFER_NONE || traits->transfer == TRANSFER_RANDOM)
        return traits->transfer == TRANSFER_RANDOM;
    uint64_t flags = traits->flags_argument ? call->arguments[traits->flags_argument] : 0;
    struct statx status;
    if ((flags & MSG_DONTWAIT) || !stat_descriptor(tid, call, &status))
        return false;
    if (S_ISCHR(status.stx_mode) && status.stx_rdev_major == MEM_MAJOR)
        return true; /* /dev/zero, /dev/urandom */
    if (S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode))
        return false; /* only a fatal signal ends these */
    return (traits->transfer == TRANSFER_OUT || (flags & MSG_WAITALL)) &&
           descriptor_blocks(tid, call);
}
