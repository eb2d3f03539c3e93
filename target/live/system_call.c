#include "target/live/system_call.h"

#include <linux/major.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/scope.h"
#include "target/live/proc.h"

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

bool system_call_may_fail_by_stop(pid_t tid, const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    struct statx status;
    return traits->restart == RESTART_REPAIRED &&
           (traits->transfer == TRANSFER_NONE ||
            (stat_descriptor(tid, call, &status) && S_ISSOCK(status.stx_mode)));
}

void system_call_confirm(struct remote remote, struct stopped_registers *stopped)
{
    uint64_t code = 0;
    if (!stopped->call_code)
        return;
    if (system_call_traits(stopped->call.number)->name)
        remote_read_all(remote, stopped->call_code, &code, sizeof code);
    machine_confirm_call(stopped, code);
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
    if (!remote_read_all(remote, call->arguments[1], &message, sizeof message))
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

bool system_call_is_seldom_short(const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    return traits->transfer != TRANSFER_IN ||
           (traits->size == SIZE_IN_ARGUMENT && call->arguments[traits->size_argument] >= 1 << 20);
}

struct wait_channel wait_channel_read(pid_t tid)
{
    struct wait_channel channel = {0};
    proc_read(AT_FDCWD, proc_path("/proc/%d/wchan", tid).text, channel.name, sizeof channel.name);
    /* "0" stands for none, and after a dot comes a compiler's suffix. */
    channel.name[channel.name[0] == '0' ? 0 : strcspn(channel.name, ".\n")] = '\0';
    return channel;
}

struct system_call system_call_original(pid_t tid, const struct system_call *call)
{
    enum { CLOCK_ID_LIMIT = 16 };
    struct system_call original = *call;
    if (call->number != SYS_restart_syscall)
        return original;
    /* The channel leaves out the scheduler's functions, and a resumed sleep has no others. */
    struct wait_channel channel = wait_channel_read(tid);
    if (strstr(channel.name, "futex"))
        original.number = SYS_futex;
    else if (strstr(channel.name, "poll"))
        original.number = SYS_poll;
    else if (strstr(channel.name, "nanosleep") || strstr(channel.name, "syscall"))
        original.number = call->arguments[0] < CLOCK_ID_LIMIT ? SYS_clock_nanosleep : SYS_nanosleep;
    return original;
}

static bool is_terminal(unsigned major)
{
    return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
           (major >= UNIX98_PTY_SLAVE_MAJOR &&
            major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

static enum wait_kind descriptor_wait_kind(pid_t tid, const struct system_call *call)
{
    struct statx status;
    if (!stat_descriptor(tid, call, &status))
        return WAIT_UNKNOWN;
    if (S_ISFIFO(status.stx_mode))
        return WAIT_PIPE;
    if (S_ISSOCK(status.stx_mode))
        return WAIT_SOCKET;
    if (S_ISCHR(status.stx_mode) && is_terminal(status.stx_rdev_major))
        return WAIT_TERMINAL;
    if (status.stx_mode & S_IFMT)
        return WAIT_FILE;
    SCOPED(pointer_free)
    char *name =
        proc_read_link(AT_FDCWD, proc_path("/proc/%d/fd/%d", tid, (int)call->arguments[0]).text);
    if (name && strstr(name, "[timerfd]"))
        return WAIT_SLEEP;
    return name && strstr(name, "[signalfd]") ? WAIT_SIGNAL : WAIT_UNKNOWN;
}

static bool polls_nothing(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    if (call->number == SYS_poll || call->number == SYS_ppoll)
        return (unsigned)arguments[1] == 0;
    return (call->number == SYS_select || call->number == SYS_pselect6) &&
           ((int)arguments[0] == 0 || !(arguments[1] | arguments[2] | arguments[3]));
}

static bool depends_on_descriptor(const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    return traits->on_descriptor && traits->wait == WAIT_FILE;
}

enum wait_kind system_call_plain_wait_kind(const struct system_call *call)
{
    const struct system_call_traits *traits = system_call_traits(call->number);
    /* That is pause(), where there is no such call. */
    if (call->number == SYS_ppoll &&
        !(call->arguments[0] | call->arguments[1] | call->arguments[2]))
        return WAIT_SIGNAL;
    if (polls_nothing(call))
        return WAIT_SLEEP;
    return traits->name && !depends_on_descriptor(call) ? traits->wait : WAIT_UNKNOWN;
}

enum wait_kind system_call_wait_kind(pid_t tid, const struct system_call *call)
{
    struct system_call original = system_call_original(tid, call);
    return depends_on_descriptor(&original) ? descriptor_wait_kind(tid, &original)
                                            : system_call_plain_wait_kind(&original);
}
