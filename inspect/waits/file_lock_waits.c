/* Waits for flock(), POSIX and open-file-description locks. The holders are those whose fdinfo
 * shows the lock: /proc/locks names only the process that took it, which may be long dead. */
#include <linux/kcmp.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "inspect/waits/waiter.h"
#include "target/live/descriptor.h"
#include "target/live/process.h"

enum { MOST_LISTED = 8 };

static bool read_request(const struct waiter *waiter, const struct file_facts *file,
                         struct file_lock *lock)
{
    const uint64_t *arguments = waiter->call.arguments;
    int command = (int)arguments[1];
    *lock = (struct file_lock){{FILE_LOCK_FLOCK, command & LOCK_EX}, 0, UINT64_MAX, 0};
    if (waiter->call.number == SYS_flock)
        return true;
    struct flock range;
    uint64_t position;
    if ((command != F_SETLKW && command != F_OFD_SETLKW) ||
        !descriptor_position(waiter->tid, (int)arguments[0], &position) ||
        !waiter_read(waiter, arguments[2], &range, sizeof range))
        return false;
    uint64_t start = (uint64_t)range.l_start, length = (uint64_t)range.l_len;
    if (range.l_whence != SEEK_SET)
        start += range.l_whence == SEEK_END ? file->size : position;
    lock->mode.family = command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD;
    lock->mode.is_exclusive = range.l_type == F_WRLCK;
    lock->first = range.l_len < 0 ? start + length : start;
    if (length)
        lock->last = range.l_len < 0 ? start - 1 : start + length - 1;
    return true;
}

static bool conflict(const struct file_lock *one, const struct file_lock *other)
{
    return (one->mode.family == FILE_LOCK_FLOCK) == (other->mode.family == FILE_LOCK_FLOCK) &&
           (one->mode.is_exclusive || other->mode.is_exclusive) && one->first <= other->last &&
           other->first <= one->last;
}

/* A POSIX lock belongs to a process, the others to an open file. An owner never blocks itself. */
static bool is_same_owner(const struct waiter *waiter, enum file_lock_family family,
                          const struct open_file *file)
{
    int fd = (int)waiter->call.arguments[0];
    if (family == FILE_LOCK_POSIX)
        return file->pid == waiter->pid;
    return (file->pid == waiter->pid && file->fd == fd) ||
           syscall(SYS_kcmp, waiter->tid, file->tid, KCMP_FILE, fd, file->fd) == 0;
}

static bool find_conflict(const struct waiter *waiter, const struct file_lock *wanted,
                          const struct open_file *file, struct file_lock *held)
{
    SCOPED(array_free) struct file_lock *locks = descriptor_locks(file->tid, file->fd);
    array_each(lock, locks) {
        *held = *lock;
        if (conflict(wanted, held) && !(held->mode.family == wanted->mode.family &&
                                        is_same_owner(waiter, held->mode.family, file)))
            return true;
    }
    return false;
}

static struct held_file_lock describe_held(const struct open_file *file,
                                           const struct file_lock *lock)
{
    struct held_file_lock held = {lock->mode, file->pid, file->fd,
                                  .taker = lock->mode.family == FILE_LOCK_FLOCK ? lock->taker
                                                                                : file->pid};
    held.taker_has_exited =
        held.taker > 0 && held.taker != held.pid && process_has_exited(held.taker);
    return held;
}

void file_lock_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    int fd = (int)waiter->call.arguments[0];
    struct file_facts facts;
    struct file_lock wanted, held;
    wait->on = waiter_descriptor_object(waiter, fd);
    if (!wait->on.type || !open_file_facts(waiter->tid, fd, &facts) ||
        !read_request(waiter, &facts, &wanted)) {
        wait->kind = WAIT_UNKNOWN;
        return;
    }
    wait->is_timed = false;
    wait->operation = OPERATION_LOCK_FILE;
    wait->wanted_lock = wanted.mode;
    bool are_all_posix = true;
    SCOPED(array_free)
    struct open_file *files = open_files_find(&waiter->lookups->files, facts.identity);
    array_each(file, files) {
        if (!find_conflict(waiter, &wanted, file, &held))
            continue;
        wait_add_process(wait, file->pid);
        are_all_posix &= held.mode.family == FILE_LOCK_POSIX;
        if (arrlenu(wait->held_locks) < MOST_LISTED)
            arrput(wait->held_locks, describe_held(file, &held));
    }
    /* Several processes may share one flock or OFD lock, and then any of them can release it. */
    wait->needs_all_holders = are_all_posix || arrlenu(wait->holders) == 1;
    wait->has_other_ways_out = !wait->holders;
}
