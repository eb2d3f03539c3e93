/* Waits for flock(), POSIX and open-file-description locks. The holders are those whose fdinfo
 * shows the lock: /proc/locks names only the process that took it, which may be long dead. */
#include <inttypes.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "inspect/waits/waiter.h"
#include "target/live/proc.h"

enum { MOST_LISTED = 8 };

static const char *const families[FILE_LOCK_FAMILY_COUNT] = {"FLOCK", "POSIX", "OFDLCK"};

struct file_lock {
    enum file_lock_family family;
    bool is_exclusive;
    uint64_t first, last; /* bytes */
    pid_t taker;          /* 0 or -1 if the kernel doesn't say */
};

static char *read_fdinfo(pid_t tid, int fd)
{
    return proc_read_all(AT_FDCWD, proc_path("/proc/%d/fdinfo/%d", tid, fd).text, NULL);
}

static bool read_request(const struct waiter *waiter, const struct file_facts *file,
                         struct file_lock *lock)
{
    const uint64_t *arguments = waiter->call.arguments;
    int command = (int)arguments[1];
    *lock = (struct file_lock){FILE_LOCK_FLOCK, command & LOCK_EX, 0, UINT64_MAX, 0};
    if (waiter->call.number == SYS_flock)
        return true;
    struct flock range;
    SCOPED(pointer_free) char *info = read_fdinfo(waiter->tid, (int)arguments[0]);
    if ((command != F_SETLKW && command != F_OFD_SETLKW) || !info ||
        !waiter_read(waiter, arguments[2], &range, sizeof range))
        return false;
    uint64_t start = (uint64_t)range.l_start, length = (uint64_t)range.l_len;
    if (range.l_whence != SEEK_SET)
        start +=
            range.l_whence == SEEK_END ? file->size : strtoull(proc_field(info, "pos"), NULL, 10);
    lock->family = command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD;
    lock->is_exclusive = range.l_type == F_WRLCK;
    lock->first = range.l_len < 0 ? start + length : start;
    if (length)
        lock->last = range.l_len < 0 ? start - 1 : start + length - 1;
    return true;
}

/* Such as "lock: 1: FLOCK ADVISORY WRITE 412 08:01:77 0 EOF". */
static bool parse_lock(const char *line, struct file_lock *lock)
{
    char family[16], mode[16], last[24];
    if (sscanf(line, "lock: %*d: %15s %*s %15s %d %*s %" SCNu64 " %23s", family, mode, &lock->taker,
               &lock->first, last) != 5)
        return false;
    lock->is_exclusive = strcmp(mode, "WRITE") == 0;
    lock->last = strcmp(last, "EOF") == 0 ? UINT64_MAX : strtoull(last, NULL, 10);
    for (lock->family = 0; lock->family < FILE_LOCK_FAMILY_COUNT; lock->family++)
        if (strcmp(family, families[lock->family]) == 0)
            return true;
    return false;
}

static bool conflict(const struct file_lock *one, const struct file_lock *other)
{
    return (one->family == FILE_LOCK_FLOCK) == (other->family == FILE_LOCK_FLOCK) &&
           (one->is_exclusive || other->is_exclusive) && one->first <= other->last &&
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
    SCOPED(pointer_free) char *info = read_fdinfo(file->tid, file->fd);
    for (char *rest = info, *line; (line = strsep(&rest, "\n"));)
        if (parse_lock(line, held) && conflict(wanted, held) &&
            !(held->family == wanted->family && is_same_owner(waiter, held->family, file)))
            return true;
    return false;
}

static struct held_file_lock describe_held(const struct open_file *file,
                                           const struct file_lock *lock)
{
    struct held_file_lock held = {{lock->family, lock->is_exclusive},
                                  file->pid,
                                  file->fd,
                                  .taker =
                                      lock->family == FILE_LOCK_FLOCK ? lock->taker : file->pid};
    if (held.taker > 0 && held.taker != held.pid) {
        SCOPED(fd_close) int taker = proc_open(held.taker);
        held.taker_has_exited = taker < 0 || proc_has_ended(taker);
    }
    return held;
}

void file_lock_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    int fd = (int)waiter->call.arguments[0];
    struct file_facts facts;
    struct file_lock wanted, held;
    wait->on = descriptor_object(waiter, fd);
    if (!wait->on.type || !open_file_facts(waiter->tid, fd, &facts) ||
        !read_request(waiter, &facts, &wanted)) {
        wait->kind = WAIT_UNKNOWN;
        return;
    }
    wait->is_timed = false;
    wait->operation = OPERATION_LOCK_FILE;
    wait->wanted_lock = (struct file_lock_mode){wanted.family, wanted.is_exclusive};
    bool are_all_posix = true;
    SCOPED(array_free) struct open_file *files = open_files_find(waiter->files, facts.identity);
    array_each(file, files) {
        if (!find_conflict(waiter, &wanted, file, &held))
            continue;
        wait_add_process(wait, file->pid);
        are_all_posix &= held.family == FILE_LOCK_POSIX;
        if (arrlenu(wait->held_locks) < MOST_LISTED)
            arrput(wait->held_locks, describe_held(file, &held));
    }
    /* Processes may share the other kinds, and then any one of them can unlock. */
    wait->needs_all_holders = are_all_posix || arrlenu(wait->holders) == 1;
    wait->has_other_ways_out = !wait->holders;
}
