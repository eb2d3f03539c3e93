#include "target/live/descriptor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"
#include "target/live/proxied_file.h"

static char *read_fdinfo(pid_t tid, int fd)
{
    return proc_read_all(AT_FDCWD, proc_path("/proc/%d/fdinfo/%d", tid, fd).text, NULL);
}

char *descriptor_link(pid_t tid, int fd)
{
    return proc_read_link(AT_FDCWD, proc_path("/proc/%d/fd/%d", tid, fd).text);
}

/* A descriptor's link has the permissions that it was opened for. */
mode_t descriptor_mode(pid_t tid, int fd)
{
    struct stat link;
    return lstat(proc_path("/proc/%d/fd/%d", tid, fd).text, &link) == 0
               ? link.st_mode & (S_IRUSR | S_IWUSR)
               : 0;
}

bool descriptor_position(pid_t tid, int fd, uint64_t *position)
{
    SCOPED(pointer_free) char *info = read_fdinfo(tid, fd);
    *position = strtoull(proc_field(info, "pos"), NULL, 10);
    return info != NULL;
}

pid_t descriptor_pidfd_process(pid_t tid, int fd)
{
    SCOPED(pointer_free) char *info = read_fdinfo(tid, fd);
    return (pid_t)strtol(proc_field(info, "Pid"), NULL, 10);
}

int descriptor_mount_id(pid_t tid, int fd)
{
    SCOPED(pointer_free) char *info = read_fdinfo(tid, fd);
    return info ? (int)strtol(proc_field(info, "mnt_id"), NULL, 10) : -1;
}

/* EPOLLIN and EPOLLOUT have poll's values. The instance is locked while it polls a FUSE file. */
bool descriptor_epoll_list(pid_t tid, int fd, struct pollfd **watched)
{
    SCOPED(pointer_free) char *info = proxied_file_read(proc_path("/proc/%d/fdinfo/%d", tid, fd));
    for (char *rest = info, *line; (line = strsep(&rest, "\n"));) {
        int target;
        unsigned events;
        if (sscanf(line, "tfd: %d events: %x", &target, &events) == 2)
            arrput(*watched,
                   ((struct pollfd){.fd = target, .events = events & (POLLIN | POLLOUT)}));
    }
    return info != NULL;
}

/* Such as "lock: 1: FLOCK ADVISORY WRITE 412 08:01:77 0 EOF". */
static bool parse_lock(const char *line, struct file_lock *lock)
{
    static const char *const families[FILE_LOCK_FAMILY_COUNT] = {"FLOCK", "POSIX", "OFDLCK"};
    char family[16], mode[16], last[24];
    if (sscanf(line, "lock: %*d: %15s %*s %15s %d %*s %" SCNu64 " %23s", family, mode, &lock->taker,
               &lock->first, last) != 5)
        return false;
    lock->mode.is_exclusive = strcmp(mode, "WRITE") == 0;
    lock->last = strcmp(last, "EOF") == 0 ? UINT64_MAX : strtoull(last, NULL, 10);
    for (lock->mode.family = 0; lock->mode.family < FILE_LOCK_FAMILY_COUNT; lock->mode.family++)
        if (strcmp(family, families[lock->mode.family]) == 0)
            return true;
    return false;
}

struct file_lock *descriptor_locks(pid_t tid, int fd)
{
    SCOPED(pointer_free) char *info = read_fdinfo(tid, fd);
    struct file_lock *locks = NULL, lock;
    for (char *rest = info, *line; (line = strsep(&rest, "\n"));)
        if (parse_lock(line, &lock))
            arrput(locks, lock);
    return locks;
}
