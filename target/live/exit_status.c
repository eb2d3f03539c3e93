#include "target/live/exit_status.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "target/live/proc.h"

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_PIDFD_FACTS _IOWR(0xFF, 11, struct pidfd_facts)

enum { FACT_EXIT = 1 << 3 };
enum { FIELD_NAME = 2, FIELD_EXIT_CODE = 52 }; /* of `stat`, as proc(5) numbers them */

int exit_status_open(pid_t pid)
{
    SCOPED(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pidfd_facts facts = {.mask = FACT_EXIT};
    return pidfd >= 0 && ioctl(pidfd, GET_PIDFD_FACTS, &facts) == 0 ? fd_take(&pidfd) : -1;
}

/* While other threads live, the field may hold the signal that stopped them. */
static bool read_zombie(pid_t pid, uint64_t start_ticks, int *status)
{
    char text[2 * PROC_STAT_SIZE];
    struct proc_stat stat;
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/stat", pid).text, text, sizeof text) ||
        !proc_parse_stat(text, &stat) || stat.start_ticks != start_ticks || !stat.is_exiting ||
        stat.threads > 1)
        return false;
    const char *at = strrchr(text, ')');
    for (int field = FIELD_NAME; at && field < FIELD_EXIT_CODE; field++)
        at = strchr(at + 1, ' ');
    *status = at ? (int)strtol(at, NULL, 10) : 0;
    return *status != 0; /* which is also what a reader without the right is shown */
}

bool exit_status_read(pid_t pid, uint64_t start_ticks, int pidfd, int *status)
{
    if (read_zombie(pid, start_ticks, status))
        return true;
    struct pidfd_facts facts = {.mask = FACT_EXIT};
    if (pidfd < 0 || ioctl(pidfd, GET_PIDFD_FACTS, &facts) != 0 || !(facts.mask & FACT_EXIT))
        return false;
    *status = facts.exit_code;
    return true;
}
