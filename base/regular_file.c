#include "base/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path_in_root.h"
#include "base/scope.h"

static int reopen(int fd, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, flags | O_CLOEXEC);
}

int regular_file_handle(int fd)
{
    return reopen(fd, O_PATH);
}

int regular_file_reopen(int handle)
{
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return reopen(handle, O_RDONLY | O_NONBLOCK);
}

int regular_file_open(int directory, const char *path)
{
    SCOPED(fd_close) int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    return regular_file_reopen(handle);
}

int regular_file_open_unfollowed(int directory, const char *path)
{
    SCOPED(fd_close) int handle = openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return regular_file_reopen(handle);
}

int regular_file_open_in_root(int root, const char *path)
{
    SCOPED(fd_close) int handle = path_in_root_open(root, path);
    return regular_file_reopen(handle);
}
