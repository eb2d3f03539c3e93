#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"

static const char *remedy_for(int cause)
{
    switch (cause) {
    case ENOENT:
        return "create its directory or choose another path";
    case ENOSPC:
    case EDQUOT:
        return "free some space or choose another path";
    default:
        return "choose another path";
    }
}

static bool fail(const char *path, int cause, struct error *error)
{
    return error_set(error, "cannot write %s: %s; %s", path, strerror(cause), remedy_for(cause));
}

static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static int open_temporary(struct atomic_file *file, mode_t mode)
{
    struct stat old;
    bool replaces = stat(file->path, &old) == 0;
    if (!replaces && errno != ENOENT)
        return -1;
    /* Opening the old file, unlike realpath(), obeys its permissions and the kernel's rules on
     * following other users' links. */
    SCOPED(fd_close) int old_fd = replaces ? open(file->path, O_WRONLY | O_CLOEXEC) : -1;
    if (replaces && old_fd < 0)
        return -1;
    SCOPED(pointer_free) char *old_link = memory_format("/proc/self/fd/%d", old_fd);
    file->destination = replaces ? realpath(old_link, NULL) : memory_copy_text(file->path);
    if (!file->destination)
        return -1;

    int directory_length = (int)(text_base_name(file->destination) - file->destination);
    SCOPED(pointer_free)
    char *temporary = memory_format("%.*s.stacktap-%d-%" PRIx64 ".tmp", directory_length,
                                    file->destination, getpid(), (uint64_t)clock_now());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    file->temporary = TAKE(temporary);
    if (replaces)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    return fd;
}

bool atomic_file_check(const char *path, struct error *error)
{
    /* Opening a pipe and closing it again would end its reader's input. */
    if (is_special(path))
        return access(path, W_OK) == 0 || fail(path, errno, error);
    OWNED(atomic_file) *file = atomic_file_create(path, S_IRUSR | S_IWUSR, error);
    return file != NULL;
}

struct atomic_file *atomic_file_create(const char *path, mode_t mode, struct error *error)
{
    OWNED(atomic_file) *file = NEW(struct atomic_file);
    file->path = memory_copy_text(path);
    int fd = is_special(path) ? open(path, O_WRONLY | O_CLOEXEC) : open_temporary(file, mode);
    if (fd < 0) {
        fail(path, errno, error);
        return NULL;
    }
    file->stream = fdopen(fd, "w");
    if (!file->stream)
        memory_exhausted();
    return TAKE(file);
}

bool atomic_file_commit(struct atomic_file *file, struct error *error)
{
    if (fflush(file->stream) != 0 || ferror(file->stream) ||
        (file->temporary && fsync(fileno(file->stream)) != 0) || fclose(TAKE(file->stream)) != 0 ||
        (file->temporary && rename(file->temporary, file->destination) != 0))
        return fail(file->path, errno, error);
    free(TAKE(file->temporary));
    return true;
}

void atomic_file_destroy(struct atomic_file *file)
{
    stream_close(&file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->destination);
    free(file->path);
    free(file);
}
