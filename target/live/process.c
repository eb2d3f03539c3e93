#include "target/live/process.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/memory_files.h"

pid_t *process_list_all(void)
{
    return proc_list(AT_FDCWD, "/proc");
}

bool process_read_name(pid_t id, char name[static PROC_NAME_SIZE + 1])
{
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/comm", id).text, name, PROC_NAME_SIZE + 1) ||
        !*name)
        return false;
    name[strlen(name) - 1] = '\0'; /* the newline */
    return true;
}

int process_open_threads(int directory)
{
    return openat(directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool process_read_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    return proc_read_stat(AT_FDCWD, proc_path("/proc/%d/task/%d/stat", pid, tid).text, stat);
}

bool process_has_exited(pid_t pid)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    return directory < 0 || proc_has_ended(directory);
}

int64_t process_cpu_time(pid_t pid)
{
    /* As clock_getcpuclockid() makes it, which would add a system call. */
    enum { SCHEDULER_CLOCK = 2, CLOCK_KIND_BITS = 3 };
    struct timespec time;
    if (clock_gettime((clockid_t)(~(unsigned)pid << CLOCK_KIND_BITS | SCHEDULER_CLOCK), &time) != 0)
        return -1;
    return time.tv_sec * SECOND + time.tv_nsec;
}

static pid_t status_number(pid_t tid, const char *field)
{
    SCOPED(pointer_free) char *status = proc_peek_status(tid);
    return (pid_t)strtol(proc_field(status, field), NULL, 10);
}

/* Despite its name, TracerPid is a thread's id. */
pid_t process_tracing(pid_t tid)
{
    return status_number(status_number(tid, "TracerPid"), "Tgid");
}

bool process_read_shared_mappings(pid_t tid, struct shared_mapping **mappings)
{
    SCOPED(fd_close) int directory = proc_open(tid);
    SCOPED(pointer_free) char *text = memory_files_read_maps(directory);
    if (!text || !*text)
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct shared_mapping mapping = {.is_anonymous = strstr(line, " /dev/zero (deleted)")};
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*3cs %*x %x:%x %" SCNu64, &mapping.start,
                   &mapping.end, &mapping.major, &mapping.minor, &mapping.inode) == 5)
            arrput(*mappings, mapping);
    }
    return true;
}
