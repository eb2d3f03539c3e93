/* Preloaded into the daemon, so that files in its working directory play tricks on it:
 *
 *     clock-step   a link whose text is the seconds to add to the wall clock
 *     disk-full    while it exists, fsync() fails
 *     disk-slow    while it exists, fsync() waits, and makes disk-waits to say so
 *     heap         gets a line at each fsync() of a file: the bytes that are allocated
 *     idle-heap    the same at each poll(), where the daemon waits between its steps
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

int clock_gettime(clockid_t clock, struct timespec *time)
{
    char step[32] = "";
    int result = (int)syscall(SYS_clock_gettime, clock, time), cause = errno;
    if (clock == CLOCK_REALTIME && readlink("clock-step", step, sizeof step - 1) > 0)
        time->tv_sec += atol(step);
    errno = cause;
    return result;
}

static void note_heap(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    char line[32];
    size_t size = __sanitizer_get_current_allocated_bytes
                      ? __sanitizer_get_current_allocated_bytes()
                      : mallinfo2().uordblks + mallinfo2().hblkhd;
    if (write(fd, line, (size_t)sprintf(line, "%zu\n", size)) < 0)
        abort();
    close(fd);
}

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    if (timeout > 0)
        note_heap("idle-heap");
    return ppoll(fds, count,
                 timeout < 0 ? NULL : &(struct timespec){timeout / 1000, timeout % 1000 * 1000000L},
                 NULL);
}

int fsync(int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        note_heap("heap");
    while (access("disk-slow", F_OK) == 0) {
        close(creat("disk-waits", 0600));
        usleep(5000);
    }
    if (access("disk-full", F_OK) != 0)
        return 0;
    errno = ENOSPC;
    return -1;
}
