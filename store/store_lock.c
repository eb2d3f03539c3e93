#include "store/store_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/regular_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/write_all.h"
#include "store/folder.h"
#include "store/format_marker.h"

#define LOCK_NAME ".stacktap-lock"
#define TEMP_FOLDER ".stacktap-draft-folder"
#define OWN_PREFIX ".stacktap-"
#define NEW_DIRECTORY "name a directory that does not exist yet"

/* A daemon that was killed a moment ago holds its lock until the kernel has torn it down. */
#define LOCK_TIMEOUT SECOND
#define LOCK_RETRY (5 * MILLISECOND)

static bool fail(const char *directory, const char *action, struct error *error)
{
    const char *remedy = errno == ENOENT                      ? "create its parent directory"
                         : errno == ENOSPC || errno == EDQUOT ? "free some space"
                                                              : "choose another directory";
    return error_set(error, "cannot %s the store %s: %s; %s", action, directory, strerror(errno),
                     remedy);
}

static mode_t mode_for(const struct store_lock *lock, const struct stat *status)
{
    mode_t mode = S_ISDIR(status->st_mode) ? 0750 : 0640;
    return lock->is_shared ? mode : mode & S_IRWXU;
}

static bool has_right_permissions(const struct store_lock *lock, const struct stat *status)
{
    return (status->st_mode & ALLPERMS) == mode_for(lock, status) &&
           (!lock->is_shared || status->st_gid == lock->group);
}

/* Gives a file or folder its group and mode, unless it is somebody else's. */
static bool set_permissions(const struct store_lock *lock, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    if (status.st_uid != geteuid()) {
        errno = EPERM;
        return false;
    }
    return has_right_permissions(lock, &status) ||
           ((!lock->is_shared || fchown(fd, (uid_t)-1, lock->group) == 0) &&
            fchmod(fd, mode_for(lock, &status)) == 0);
}

/* Makes the folder under a temporary name, so that readers never see it without its permissions. */
static int make_folder(const struct store_lock *lock, int parent, const char *name)
{
    if (mkdirat(lock->store, TEMP_FOLDER, S_IRWXU) != 0 && errno != EEXIST)
        return -1;
    SCOPED(fd_close) int folder = folder_open(lock->store, TEMP_FOLDER);
    if (set_permissions(lock, folder) && renameat(lock->store, TEMP_FOLDER, parent, name) == 0 &&
        fsync(parent) == 0)
        return fd_take(&folder);
    return -1;
}

int store_lock_open_folder(const struct store_lock *lock, int parent, const char *name)
{
    SCOPED(fd_close) int folder = folder_open(parent, name);
    if (folder < 0 && errno == ENOENT)
        return make_folder(lock, parent, name);
    return set_permissions(lock, folder) ? fd_take(&folder) : -1;
}

void store_lock_remove_temps(const struct store_lock *lock)
{
    unlinkat(lock->store, STORE_TEMP_FILE, 0);
    unlinkat(lock->store, STORE_SECOND_TEMP_FILE, 0);
    unlinkat(lock->store, TEMP_FOLDER, AT_REMOVEDIR);
}

bool store_lock_write_temp(const struct store_lock *lock, const char *name, const void *bytes,
                           size_t size)
{
    SCOPED(fd_close)
    int fd = openat(lock->store, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return set_permissions(lock, fd) && write_all(fd, bytes, size) && fsync(fd) == 0;
}

static bool is_target_folder(int store, const char *name)
{
    struct entry_name target;
    return entry_parse_target_folder(name, &target) && folder_has_entries(store, target.text);
}

/* lost+found, or a folder of root's that we cannot read, such as .snapshots. These may be in a
 * store: changing the store's mode does not lock root out of them. */
static bool is_system_folder(int store, const char *name)
{
    struct stat status;
    return strcmp(name, "lost+found") == 0 ||
           (fstatat(store, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
            status.st_uid == 0 && faccessat(store, name, R_OK, AT_EACCESS) != 0);
}

/* A directory with no marker must be empty or a copy of a store, since we will change its mode. */
static bool check_contents(int store, const char *directory, struct error *error)
{
    SCOPED(folder_close_stream) DIR *stream = folder_open_stream(store, ".");
    if (!stream)
        return fail(directory, "read", error);
    for (const struct dirent *item; (item = readdir(stream));) {
        const char *name = item->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !is_system_folder(store, name) &&
            !text_starts_with(name, OWN_PREFIX) && !is_target_folder(store, name))
            return error_set(error, "%s is no store and holds other files, such as '%s'; %s",
                             directory, name, NEW_DIRECTORY);
    }
    return true;
}

static bool is_home(const struct stat *status)
{
    const char *path = getenv("HOME");
    struct stat home;
    return path && stat(path, &home) == 0 && home.st_dev == status->st_dev &&
           home.st_ino == status->st_ino;
}

static bool check_directory(int store, const char *directory, enum format_marker marker,
                            struct error *error)
{
    struct stat status;
    if (fstat(store, &status) != 0)
        return fail(directory, "read", error);
    if (status.st_uid != geteuid())
        return error_set(error,
                         "%s belongs to user %u, who could swap the files that we write; run as "
                         "that user, or %s",
                         directory, status.st_uid, NEW_DIRECTORY);
    if (status.st_mode & S_IWOTH)
        return error_set(error, "anyone may write to %s, so it cannot be a store; %s", directory,
                         NEW_DIRECTORY);
    if (marker != MARKER_MISSING)
        return true;
    return check_contents(store, directory, error) &&
           (!is_home(&status) ||
            error_set(error, "%s is your home directory; %s", directory, NEW_DIRECTORY));
}

/* Uses fcntl(), because forked workers don't inherit such a lock and the kernel reports its holder.
 * The group may not read the lock file, or a reader could keep the daemon out with a read lock. */
static bool take_lock(struct store_lock *lock, const char *directory, struct error *error)
{
    lock->lock_fd = openat(lock->store, LOCK_NAME,
                           O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (lock->lock_fd < 0 ||
        !set_permissions(&(struct store_lock){.is_shared = false}, lock->lock_fd))
        return fail(directory, "lock", error);
    int64_t deadline = clock_now() + LOCK_TIMEOUT;
    for (;;) {
        struct flock whole = {.l_type = F_WRLCK};
        if (fcntl(lock->lock_fd, F_SETLK, &whole) == 0)
            return true;
        if ((errno != EAGAIN && errno != EACCES) || fcntl(lock->lock_fd, F_GETLK, &whole) != 0)
            return fail(directory, "lock", error);
        if (whole.l_type != F_UNLCK && clock_now() >= deadline) {
            SCOPED(pointer_free)
            char *holder = whole.l_pid > 0 ? memory_format("process %d", whole.l_pid)
                                           : memory_copy_text("in another container or host");
            return error_set(error,
                             "another daemon (%s) is writing to %s; stop it, or choose another "
                             "directory",
                             holder, directory);
        }
        usleep(LOCK_RETRY / MICROSECOND);
    }
}

static void set_entry_permissions(void *lock, int folder, const char *name,
                                  const struct store_entry *entry)
{
    (void)entry;
    SCOPED(fd_close) int fd = regular_file_open_unfollowed(folder, name);
    set_permissions(lock, fd);
}

static void set_folder_permissions(void *lock, int parent, const char *name)
{
    SCOPED(fd_close) int fd = folder_open(parent, name);
    set_permissions(lock, fd);
}

/* Sets every file's permissions, and writes the marker. The marker is done last, so if its
 * permissions are right, all the others are too. */
static bool mark(struct store_lock *lock, enum format_marker marker)
{
    SCOPED(fd_close) int fd = regular_file_open_unfollowed(lock->store, MARKER_NAME);
    struct stat status;
    if (marker == MARKER_PRESENT && fstat(fd, &status) == 0 && has_right_permissions(lock, &status))
        return true;
    folder_visit_all(lock->store, set_entry_permissions, set_folder_permissions, lock);
    return (marker == MARKER_PRESENT && set_permissions(lock, fd)) ||
           (store_lock_write_temp(lock, STORE_TEMP_FILE, MARKER_TEXT, strlen(MARKER_TEXT)) &&
            renameat(lock->store, STORE_TEMP_FILE, lock->store, MARKER_NAME) == 0 &&
            fsync(lock->store) == 0);
}

static int open_or_make(const char *directory)
{
    bool is_new = mkdir(directory, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST)
        return -1;
    int store = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!is_new || store < 0)
        return store;
    fchmod(store, S_IRWXU); /* the umask may have left no right to make the lock */
    SCOPED(fd_close) int parent = folder_open(store, "..");
    if (parent >= 0)
        fsync(parent);
    return store;
}

bool store_lock_acquire(struct store_lock *lock, const char *directory, bool is_shared, gid_t group,
                        struct error *error)
{
    *lock = (struct store_lock){open_or_make(directory), -1, is_shared, group};
    if (lock->store < 0)
        return fail(directory, "open", error);
    enum format_marker marker = format_marker_read(lock->store, directory, error);
    if (marker == MARKER_REFUSED || !check_directory(lock->store, directory, marker, error) ||
        !take_lock(lock, directory, error))
        return false;
    if (!set_permissions(lock, lock->store))
        return lock->is_shared && errno == EPERM
                   ? error_set(error,
                               "cannot give %s to group %u: %s; run the daemon as a member of that "
                               "group, or with CAP_CHOWN",
                               directory, lock->group, strerror(errno))
                   : fail(directory, "set the permissions of", error);
    store_lock_remove_temps(lock);
    if (mark(lock, marker))
        return true;
    fail(directory, "write to", error);
    store_lock_remove_temps(lock);
    return false;
}

void store_lock_release(struct store_lock *lock)
{
    fd_close(&lock->lock_fd);
    fd_close(&lock->store);
}

bool store_lock_is_held(const struct store_lock *lock)
{
    struct stat status;
    return fstat(lock->lock_fd, &status) == 0 && status.st_nlink > 0;
}
