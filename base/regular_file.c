#include "base/regular_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"

static int reopen_if_regular(int handle)
{
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int regular_file_open(int directory, const char *path)
{
    SCOPED(fd_close) int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    return reopen_if_regular(handle);
}

int regular_file_open_unfollowed(int directory, const char *path)
{
    SCOPED(fd_close) int handle = openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return reopen_if_regular(handle);
}

int regular_file_open_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    SCOPED(fd_close) int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return reopen_if_regular(handle);
}
