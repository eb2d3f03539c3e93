#include "target/live/perf_map_source.h"

#include <errno.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/blockage.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/regular_file.h"
#include "target/live/proc.h"

/* Some file systems keep times to the second or two. */
#define FILE_TIME_STEP (2 * SECOND)

struct perf_map_source {
    atomic_size_t references;
    int directory; /* or -1 */
    long own_pid;
    uid_t owner;
    int64_t started_at;
};

/* A /tmp that is a symbolic link must lead where it does for the target. */
static void open_tmp(void *data, struct proxy_fds *fds)
{
    (void)data;
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    fds->result = (int)syscall(SYS_openat2, fds->given[0], "tmp", &how, sizeof how);
    if (fds->result < 0)
        fds->result = openat(fds->given[0], "tmp", (int)how.flags | O_NOFOLLOW);
}

static struct blockage blockage_of(int directory, const char *path)
{
    struct statx status = {0};
    statx(directory, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status);
    return blockage_of_file(makedev(status.stx_dev_major, status.stx_dev_minor), path);
}

static int open_its_tmp(int process)
{
    SCOPED(fd_close) int root = openat(process, "root", O_PATH | O_CLOEXEC);
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    struct proxy_fds fds = {{root, -1}, -1};
    /* Under a key of its own, as /tmp may be another mount than the root. */
    struct blockage blockage = blockage_of(root, "the target's /tmp");
    blockage.id = ~blockage.id;
    blockage_call(&proxy, open_tmp, &fds, blockage);
    return fds.result;
}

/* The number at `position` in a line of tabbed ones, or its last if there are fewer. */
static long number_in_line(const char *line, int position)
{
    char *rest;
    long number = strtol(line, &rest, 10);
    while (position-- > 0 && *rest == '\t')
        number = strtol(rest, &rest, 10);
    return number;
}

struct perf_map_source *perf_map_source_create(int process)
{
    enum { EFFECTIVE = 1, INNERMOST = 64 };
    struct perf_map_source *origin = NEW(struct perf_map_source);
    atomic_init(&origin->references, 1);
    SCOPED(pointer_free) char *status = proc_read_all(process, "status", NULL);
    origin->directory = status ? open_its_tmp(process) : -1;
    if (status) {
        origin->own_pid = number_in_line(proc_field(status, "NStgid"), INNERMOST);
        origin->owner = (uid_t)number_in_line(proc_field(status, "Uid"), EFFECTIVE);
        origin->started_at = proc_start_time(process);
    }
    return origin;
}

struct perf_map_source *perf_map_source_retain(struct perf_map_source *origin)
{
    if (origin)
        atomic_fetch_add(&origin->references, 1);
    return origin;
}

void perf_map_source_release(struct perf_map_source *origin)
{
    if (!origin || atomic_fetch_sub(&origin->references, 1) > 1)
        return;
    fd_close(&origin->directory);
    free(origin);
}

/* Anyone may write in /tmp, and PIDs come round again. */
static struct perf_map *read_if_its_own(const struct perf_map_source *origin, int handle,
                                        const struct file_address *wanted, struct error *error)
{
    struct stat status;
    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode)) {
        error_format(error, "it is not a regular file; put the map itself there");
    } else if (status.st_uid != origin->owner && status.st_uid != 0) {
        error_format(error, "it belongs to user %u, not to the target's owner or root; remove it",
                     status.st_uid);
    } else if (status.st_mtim.tv_sec < (origin->started_at - FILE_TIME_STEP) / SECOND) {
        error_format(error, "it is older than the process; have the program write it again");
    } else {
        SCOPED(fd_close)
        int fd = regular_file_open(AT_FDCWD, proc_path("/proc/self/fd/%d", handle).text);
        if (fd >= 0)
            return perf_map_read(fd, wanted, error);
        error_format(error, "%s", strerror(errno));
    }
    return NULL;
}

struct perf_map *perf_map_source_read_map(const struct perf_map_source *origin,
                                          const struct file_address *wanted,
                                          const struct warner *warner)
{
    struct proc_path name = proc_path("perf-%ld.map", origin->own_pid);
    SCOPED(fd_close)
    int handle = openat(origin->directory, name.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return NULL;
    struct error error;
    struct perf_map *map = read_if_its_own(origin, handle, wanted, &error);
    if (!map)
        warner_say(warner, "the target's /tmp/%s is not used: %s", name.text, error.message);
    return map;
}
