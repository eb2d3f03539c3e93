#include "target/live/perf_map_source.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/path_in_root.h"
#include "base/regular_file.h"
#include "symbolize/perf_map.h"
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
    fds->result = path_in_root_open(fds->given[0], "tmp/");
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
static int open_if_its_own(const struct perf_map_source *origin, int handle, struct error *error)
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
        int fd = regular_file_reopen(handle);
        if (fd >= 0)
            return fd;
        error_format(error, "%s", strerror(errno));
    }
    return -1;
}

struct job {
    const struct perf_map_source *origin;
    const struct file_address *wanted;
    struct proc_path name;
    int fd; /* in the worker */
};

static void warn_unused(const struct warner *warner, const struct job *job, const char *reason)
{
    warner_say(warner, "the target's /tmp/%s is not used: %s", job->name.text, reason);
}

static void open_map(void *context)
{
    struct job *job = context;
    SCOPED(fd_close)
    int handle = openat(job->origin->directory, job->name.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct error error;
    if (handle >= 0 && (job->fd = open_if_its_own(job->origin, handle, &error)) < 0)
        warn_unused(&parse_child_warner, job, error.message);
    parse_child_allow_file(job->fd);
}

/* A name or NULL for each address. */
static bool answer(void *context, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size;
    const struct job *job = context;
    struct error error;
    OWNED(perf_map) *map = job->fd >= 0 ? perf_map_read(job->fd, job->wanted, &error) : NULL;
    if (job->fd >= 0 && !map)
        warn_unused(&parse_child_warner, job, error.message);
    array_each(address, job->wanted)
        message_put_text(out, map ? perf_map_find(map, address->value) : NULL);
    return true;
}

void perf_map_source_name(const struct perf_map_source *origin, const struct file_address *wanted,
                          const struct warner *warner, name_receiver *receive, void *context)
{
    if (!origin) {
        for (size_t i = 0; i < arrlenu(wanted); i++)
            receive(context, i, &(struct named_frame){.name = "[jit]"}, 1);
        return;
    }
    struct job job = {origin, wanted, proc_path("perf-%ld.map", origin->own_pid), -1};
    struct parse_job work = {.open = open_map,
                             .answer = answer,
                             .context = &job,
                             .kept = &origin->directory,
                             .kept_count = 1,
                             .place = file_place_named("the /tmp of a target"),
                             .largest_answer = PERF_MAP_LARGEST_FILE,
                             .warner = warner};
    work.place.id += blockage_of(origin->directory, "").id;
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    enum parse_result result =
        origin->directory >= 0 ? parse_worker_ask(&worker, &work, NULL, 0) : PARSE_UNAVAILABLE;
    for (size_t i = 0; i < arrlenu(wanted); i++) {
        const char *name = message_optional_text(&worker.answer);
        receive(context, i, &(struct named_frame){.name = name ? name : "[jit]"}, 1);
    }
    if (result != PARSE_UNAVAILABLE && !message_is_done(&worker.answer))
        warn_unused(warner, &job, "reading it failed; restart the program for a new one");
}
