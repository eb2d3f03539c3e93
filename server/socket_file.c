#include "server/socket_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/scope.h"

enum { MOST_PATH_BYTES = sizeof((struct sockaddr_un){0}.sun_path) - 1 };

bool socket_file_check_path(const char *path, struct error *error)
{
    if (!*path)
        return error_set(error, "unix: needs a path, as in unix:/run/stacktap.sock");
    return strlen(path) <= MOST_PATH_BYTES ||
           error_set(error,
                     "a socket's path can have %d bytes, and this one has %zu; choose a shorter or "
                     "a relative one",
                     MOST_PATH_BYTES, strlen(path));
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A server that was killed leaves its file behind. */
static bool remove_if_stale(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true; /* bind() gives the cause, if there is one */
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, "it exists and is not a socket; move it, or choose another path");
    SCOPED(fd_close) int probe = open_socket();
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN ||
        errno == EPROTOTYPE)
        return error_set(error,
                         "another server is listening there; stop it, or choose another path");
    return errno == ENOENT || (errno == ECONNREFUSED && unlink(path) == 0) ||
           error_set(error, "cannot replace the socket that is there: %m; choose another path");
}

/* The file is private from its first moment, whatever the umask. */
static bool bind_privately(int fd, const struct sockaddr_un *address)
{
    mode_t inherited = umask(0177);
    bool is_bound = bind(fd, (const struct sockaddr *)address, sizeof *address) == 0;
    umask(inherited);
    return is_bound;
}

/* If we are not in the store's group, the file stays private. */
static void share_like(const char *path, const struct stat *store)
{
    if (store->st_mode & S_IRGRP && lchown(path, (uid_t)-1, store->st_gid) == 0)
        fchmodat(AT_FDCWD, path, 0660, AT_SYMLINK_NOFOLLOW);
}

int socket_file_listen(struct socket_file *file, const struct stat *store, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", file->path);
    if (remove_if_stale(&address, error)) {
        SCOPED(fd_close) int fd = open_socket();
        if (fd >= 0 && bind_privately(fd, &address) && listen(fd, SOMAXCONN) == 0 &&
            lstat(file->path, &file->made) == 0) {
            share_like(file->path, store);
            return fd_take(&fd);
        }
        error_format(error, "%m; choose a path in a directory that exists and that you may write");
    }
    error_prefix(error, "cannot listen on unix:%s", file->path);
    return -1;
}

void socket_file_remove(const struct socket_file *file)
{
    struct stat status;
    if (file->path && lstat(file->path, &status) == 0 && status.st_dev == file->made.st_dev &&
        status.st_ino == file->made.st_ino)
        unlink(file->path);
}
