/* Preloaded, it makes the kernel seem to have been built without CONFIG_PROC_CHILDREN. With
 * -DHIDE_NEWEST_ID no new process can be found at all. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int directory, const char *path, int flags, int mode)
{
    const char *name = strrchr(path, '/');
#ifdef HIDE_NEWEST_ID
    if (strcmp(path, "/proc/loadavg") == 0)
        name = "/children";
#endif
    if (name && strcmp(name, "/children") == 0) {
        errno = ENOENT;
        return -1;
    }
    return (int)syscall(SYS_openat, directory, path, flags, mode);
}

int open(const char *path, int flags, int mode)
{
    return openat(AT_FDCWD, path, flags, mode);
}
