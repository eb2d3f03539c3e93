#include "target/live/open_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/process.h"
#include "target/live/task.h"

bool open_file_facts(pid_t tid, int fd, struct file_facts *facts)
{
    struct statx status;
    if (statx(AT_FDCWD, proc_path("/proc/%d/fd/%d", tid, fd).text, AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_SIZE, &status) != 0)
        return false;
    *facts = (struct file_facts){
        .identity = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino},
        .type = status.stx_mode & S_IFMT,
        .size = status.stx_size,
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

/* False if the thread shows no descriptors. */
static bool add_descriptors(struct open_files *files, pid_t pid, pid_t tid)
{
    errno = 0;
    SCOPED(array_free) int *fds = proc_list(AT_FDCWD, proc_path("/proc/%d/fd", tid).text);
    files->is_partial |= !fds && errno == EACCES;
    array_each(fd, fds) {
        struct file_facts facts;
        if (open_file_facts(tid, *fd, &facts))
            arrput(files->all, ((struct open_file){facts.identity, pid, tid, *fd}));
        else if (errno == EACCES)
            files->is_partial = true;
    }
    return fds != NULL;
}

/* A main thread that has exited shows no descriptors, so another thread is tried. */
static void add_process(struct open_files *files, pid_t pid)
{
    struct proc_stat leader;
    if (add_descriptors(files, pid, pid) || !proc_peek_stat(pid, &leader) || !leader.is_exiting)
        return;
    SCOPED(array_free) pid_t *tids = proc_list_threads(pid);
    array_each(tid, tids)
        if (add_descriptors(files, pid, *tid))
            return;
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
    for (size_t i = first; i < count && !compare_identities(files->all[i].identity, identity); i++)
        arrput(found, files->all[i]);
    return found;
}

void open_files_clear(struct open_files *files)
{
    arrfree(files->all);
    *files = (struct open_files){0};
}
