#include "target/live/open_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/descriptor.h"
#include "target/live/process.h"
#include "target/live/task.h"

#define UNREAD_MODE ((mode_t)-1)

bool open_file_facts(pid_t tid, int fd, struct file_facts *facts)
{
    struct statx status;
    if (statx(AT_FDCWD, proc_path("/proc/%d/fd/%d", tid, fd).text, AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_SIZE | STATX_UID, &status) != 0)
        return false;
    *facts = (struct file_facts){
        .identity = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino},
        .type = status.stx_mode & S_IFMT,
        .size = status.stx_size,
        .owner = status.stx_uid,
    };
    return true;
}

static int compare_identities(struct file_identity left, struct file_identity right)
{
    return COMPARE(left.inode, right.inode) ?: COMPARE(left.device, right.device);
}

static int compare_files(const void *left_file, const void *right_file)
{
    const struct open_file *left = left_file, *right = right_file;
    return compare_identities(left->identity, right->identity) ?: COMPARE(left->pid, right->pid);
}

/* If so, it is one file that is denied us, as on another user's FUSE mount, and not the process. */
static bool is_link_readable(pid_t tid, int fd)
{
    char first;
    return readlink(proc_path("/proc/%d/fd/%d", tid, fd).text, &first, 1) > 0 || errno != EACCES;
}

enum listing { LISTING_READ, LISTING_EMPTY, LISTING_DENIED };

static enum listing add_descriptors(struct open_files *files, pid_t pid, pid_t tid)
{
    errno = 0;
    SCOPED(array_free) int *fds = proc_list(AT_FDCWD, proc_path("/proc/%d/fd", tid).text);
    if (!fds)
        return errno == EACCES || errno == EPERM ? LISTING_DENIED : LISTING_EMPTY;
    array_each(fd, fds) {
        struct file_facts facts;
        if (open_file_facts(tid, *fd, &facts))
            arrput(files->all, ((struct open_file){facts.identity, pid, tid, *fd, UNREAD_MODE}));
        else if (errno == EACCES && !is_link_readable(tid, *fd))
            return LISTING_DENIED;
    }
    return LISTING_READ;
}

/* A main thread that has exited shows no descriptors, so another thread is tried. Kernel threads
 * and zombies have none, though only root may see that. */
static void add_process(struct open_files *files, pid_t pid)
{
    enum listing listing = add_descriptors(files, pid, pid);
    struct proc_stat leader = {0};
    if (listing == LISTING_READ ||
        (process_read_thread_stat(pid, pid, &leader) && leader.is_kernel_thread))
        return;
    SCOPED(array_free) pid_t *tids = leader.is_exiting ? proc_list_threads(pid) : NULL;
    if (leader.is_exiting)
        listing = LISTING_EMPTY;
    array_each(tid, tids)
        if (*tid != pid && listing == LISTING_EMPTY)
            listing = add_descriptors(files, pid, *tid);
    if (listing == LISTING_DENIED)
        arrput(files->unreadable, pid);
}

/* We and our child processes are left out: we may have inherited the file that the target waits
 * for, but are not the cause of its wait. */
static void scan(struct open_files *files)
{
    SCOPED(array_free) pid_t *pids = process_list_all();
    SCOPED(array_free) pid_t *ours = task_peek_children(gettid());
    arrput(ours, getpid());
    array_sort(ours, proc_compare_ids);
    array_each(pid, pids)
        if (!bsearch(pid, ours, arrlenu(ours), sizeof *ours, proc_compare_ids))
            add_process(files, *pid);
    array_sort(files->all, compare_files);
    files->is_scanned = true;
}

struct open_file *open_files_find(struct open_files *files, struct file_identity identity)
{
    if (!files->is_scanned)
        scan(files);
    size_t first = 0, count = arrlenu(files->all);
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_identities(files->all[middle].identity, identity) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    struct open_file *found = NULL;
    for (size_t i = first; i < count && !compare_identities(files->all[i].identity, identity);
         i++) {
        struct open_file *file = &files->all[i];
        /* Kept, since a pipe that many have inherited may also have many waiters. */
        if (file->mode == UNREAD_MODE)
            file->mode = descriptor_mode(file->tid, file->fd);
        arrput(found, *file);
    }
    return found;
}

void open_files_clear(struct open_files *files)
{
    arrfree(files->all);
    arrfree(files->unreadable);
    *files = (struct open_files){0};
}
