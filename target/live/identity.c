#include "target/live/identity.h"

#include <string.h>
#include <sys/stat.h>

pid_t *identity_list_processes(void)
{
    return proc_list(AT_FDCWD, "/proc");
}

bool identity_read_name(pid_t id, char name[static PROC_NAME_SIZE + 1])
{
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/comm", id).text, name, PROC_NAME_SIZE + 1) ||
        !*name)
        return false;
    name[strlen(name) - 1] = '\0'; /* the newline */
    return true;
}

bool identity_is_live_thread(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(AT_FDCWD, proc_path("/proc/%d/task/%d/stat", pid, tid).text, &stat) &&
           !proc_state_is_dead(stat.state);
}

uint64_t identity_pid_namespace(pid_t id)
{
    struct stat status;
    return stat(proc_path("/proc/%d/ns/pid", id).text, &status) == 0 ? status.st_ino : 0;
}
