#include "base/path_in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"

/* Of links and "..", each of which starts the walk again. */
enum { MOST_DETOURS = 128 };

static int fail(int cause)
{
    errno = cause;
    return -1;
}

/* Replaces the text from `start` to `end` in a path of PATH_MAX bytes. */
static bool splice_path(char *path, size_t start, size_t end, const char *text, size_t length)
{
    size_t rest = strlen(path + end) + 1;
    if (start + length + rest > PATH_MAX)
        return false;
    memmove(path + start + length, path + end, rest);
    memcpy(path + start, text, length);
    return true;
}

/* Where the name before the one at `start` begins; 0 if there is none. */
static size_t previous_name(const char *path, size_t start)
{
    while (start && path[start - 1] == '/')
        start--;
    while (start && path[start - 1] != '/')
        start--;
    return start;
}

/* Opens one name at a time, and never has the kernel follow a link or "..", so a rename meanwhile
 * cannot lead out. At either it rewrites `path`, and sets `is_rewritten`. */
static int descend(int root, char *path, bool *is_rewritten)
{
    SCOPED(fd_close) int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (size_t start = 0; at >= 0 && path[start];) {
        start += strspn(path + start, "/");
        size_t end = start + strcspn(path + start, "/");
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%.*s", (int)(end - start), path + start);
        bool is_parent = strcmp(name, "..") == 0;
        /* Opening "." checks that it is a directory. */
        SCOPED(fd_close)
        int next = openat(at, is_parent || !*name ? "." : name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return -1;
        if (is_parent) {
            *is_rewritten = splice_path(path, previous_name(path, start), end, "", 0);
            return -1;
        }
        if (strcmp(name, ".") == 0) {
            splice_path(path, start, end, "", 0);
            continue;
        }
        struct statx status;
        if (statx(next, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
            return -1;
        if (S_ISLNK(status.stx_mode)) {
            ssize_t length = readlinkat(next, "", name, sizeof name);
            if (length <= 0)
                return fail(length ? errno : ENOENT);
            *is_rewritten = splice_path(path, *name == '/' ? 0 : start, end, name, (size_t)length);
            return fail(ENAMETOOLONG);
        }
        fd_close(&at);
        at = fd_take(&next);
        start = end;
    }
    return fd_take(&at);
}

int path_in_root_walk(int root, const char *path)
{
    char rewritten[PATH_MAX] = "";
    if (!*path || !splice_path(rewritten, 0, 0, path, strlen(path)))
        return fail(*path ? ENAMETOOLONG : ENOENT);
    for (int detours = 0; detours <= MOST_DETOURS; detours++) {
        bool is_rewritten = false;
        int fd = descend(root, rewritten, &is_rewritten);
        if (!is_rewritten)
            return fd;
    }
    return fail(ELOOP);
}

int path_in_root_open(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? path_in_root_walk(root, path) : fd;
}
