/* Preloaded into stacktap, so that the kernel seems to have less. Each variable is a list of names
 * with a comma on both sides of each, as in ABSENT=,wchan,schedstat,
 *
 *     ABSENT   files of /proc that do not exist; and mnt_id, the field of statx()
 *     ZEROED   schedstat or wchan, which then hold only zeros
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_listed(const char *variable, const char *name)
{
    char item[64];
    snprintf(item, sizeof item, ",%s,", name);
    return getenv(variable) && strstr(getenv(variable), item);
}

static int open_at(int directory, const char *path, int flags, va_list rest)
{
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    const char *name = basename(path);
    if (is_listed("ABSENT", name) ||
        (strstr(path, "/proc/pressure/") && is_listed("ABSENT", "pressure"))) {
        errno = ENOENT;
        return -1;
    }
    int fd = (int)syscall(SYS_openat, directory, path, flags, has_mode ? va_arg(rest, int) : 0);
    if (fd < 0 || !is_listed("ZEROED", name))
        return fd;
    close(fd);
    const char *zeros = strcmp(name, "wchan") == 0 ? "0" : "0 0 0\n";
    fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, zeros, strlen(zeros), 0) < 0)
        abort();
    return fd;
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(directory, path, flags, rest);
    va_end(rest);
    return fd;
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
    int result = (int)syscall(SYS_statx, directory, path, flags, mask, status);
    if (result == 0 && is_listed("ABSENT", "mnt_id")) {
        status->stx_mask &= ~STATX_MNT_ID;
        status->stx_mnt_id = 0;
    }
    return result;
}
