#include "target/live/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"

enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_FORKNOEXEC = 0x40,
    PF_USER_WORKER = 0x4000,
    PF_KTHREAD = 0x00200000
};

struct proc_path proc_path(const char *format, ...)
{
    struct proc_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

int proc_open(pid_t id)
{
    return open(proc_path("/proc/%d", id).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool proc_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length >= 0;
}

bool proc_read(int directory, const char *path, char *text, size_t size)
{
    SCOPED(fd_close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && proc_reread(fd, text, size);
}

char *proc_read_all(int directory, const char *path, size_t *size)
{
    SCOPED(fd_close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    size_t length = 0, capacity = BUFSIZ;
    SCOPED(pointer_free) char *text = memory_resize(NULL, capacity);
    for (ssize_t got; (got = read(fd, text + length, capacity - length - 1)) != 0;) {
        if (got < 0)
            return NULL;
        length += (size_t)got;
        if (length > capacity / 2)
            text = memory_resize(text, capacity *= 2);
    }
    text[length] = '\0';
    if (size)
        *size = length;
    return TAKE(text);
}

char *proc_read_link(int directory, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(directory, path, target, sizeof target);
    return length < 0 ? NULL : memory_format("%.*s", (int)length, target);
}

pid_t *proc_list(int directory, const char *path)
{
    int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    DIR *listing = fdopendir(fd);
    if (!listing && errno == ENOMEM)
        memory_exhausted();
    if (!listing) {
        close(fd); /* its process exited just now */
        return NULL;
    }
    pid_t *numbers = NULL;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (isdigit((unsigned char)entry->d_name[0]))
            arrput(numbers, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(listing);
    return numbers;
}

const char *proc_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return "";
}

/* Fields of `stat`, by their numbers in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_GROUP = 5,
    FIELD_SESSION = 6,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10, /* the children's follows each of these two */
    FIELD_MAJOR_FAULTS = 12,
    FIELD_USER_TICKS = 14, /* and follows both of these */
    FIELD_SYSTEM_TICKS = 15,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_STACK = 28,
    FIELD_PRIORITY = 18, /* -1 less the real-time one; -101 with SCHED_DEADLINE */
};

static struct proc_usage parse_usage(const char *const *fields, bool of_children)
{
    return (struct proc_usage){strtoull(fields[FIELD_USER_TICKS + 2 * of_children], NULL, 10),
                               strtoull(fields[FIELD_SYSTEM_TICKS + 2 * of_children], NULL, 10),
                               strtoull(fields[FIELD_MINOR_FAULTS + of_children], NULL, 10),
                               strtoull(fields[FIELD_MAJOR_FAULTS + of_children], NULL, 10)};
}

static bool is_kernel_at_least(long major, long minor)
{
    struct utsname system;
    char *rest;
    long own_major = uname(&system) == 0 ? strtol(system.release, &rest, 10) : 0;
    return own_major > major || (own_major == major && strtol(rest + 1, NULL, 10) >= minor);
}

/* Older kernels gave both bits other meanings, unless vhost's workers were ported back to them. */
static bool is_kernel_worker(unsigned long flags, const char *name)
{
    if (flags & PF_KTHREAD)
        return false;
    return (flags & PF_IO_WORKER && is_kernel_at_least(5, 10)) ||
           (flags & PF_USER_WORKER &&
            (text_starts_with(name, "vhost-") || is_kernel_at_least(6, 4)));
}

bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
    /* The name may hold anything, brackets and spaces too. */
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    const char *fields[FIELD_START + 1], *at = name ? name_end : NULL;
    for (int field = FIELD_STATE; at && field <= FIELD_START; field++)
        fields[field] = at = strchr(at + 1, ' ');
    if (!at || name_end < name) {
        errno = ESRCH;
        return false;
    }
    for (int field = FIELD_START; at && field < FIELD_STACK; field++)
        at = strchr(at + 1, ' ');
    unsigned long flags = strtoul(fields[FIELD_FLAGS], NULL, 10);
    *stat = (struct proc_stat){
        .state = fields[FIELD_STATE][1],
        .parent = (pid_t)strtol(fields[FIELD_PARENT], NULL, 10),
        .group = (pid_t)strtol(fields[FIELD_GROUP], NULL, 10),
        .session = (pid_t)strtol(fields[FIELD_SESSION], NULL, 10),
        .threads = strtol(fields[FIELD_THREADS], NULL, 10),
        .is_kernel_thread = flags & PF_KTHREAD,
        .is_kernel_worker = is_kernel_worker(flags, name + 1),
        .is_exiting = (flags & PF_EXITING) || proc_state_is_dead(fields[FIELD_STATE][1]),
        .is_forked = flags & PF_FORKNOEXEC,
        .priority = (unsigned)MAX(0, -1 - strtol(fields[FIELD_PRIORITY], NULL, 10)),
        .own = parse_usage(fields, false),
        .reaped = parse_usage(fields, true),
        .start_ticks = strtoull(fields[FIELD_START], NULL, 10),
        .stack_start = at ? strtoull(at, NULL, 10) : 0,
    };
    memcpy(stat->name, name + 1, MIN((size_t)(name_end - name - 1), sizeof stat->name - 1));
    return true;
}

bool proc_read_stat(int directory, const char *path, struct proc_stat *stat)
{
    char text[PROC_STAT_SIZE];
    return proc_read(directory, path, text, sizeof text) && proc_parse_stat(text, stat);
}

bool proc_peek_stat(pid_t id, struct proc_stat *stat)
{
    return proc_read_stat(AT_FDCWD, proc_path("/proc/%d/stat", id).text, stat);
}

char *proc_peek_status(pid_t id)
{
    return proc_read_all(AT_FDCWD, proc_path("/proc/%d/status", id).text, NULL);
}

bool proc_has_ended(int directory)
{
    /* Not by listing the threads: during an execve() a listing can miss the only one. */
    struct proc_stat leader;
    if (!proc_read_stat(directory, "stat", &leader))
        return errno != EMFILE;
    return leader.state == 'Z' && leader.threads == 1;
}

uint64_t proc_ticks_now(void)
{
    return (uint64_t)(clock_read(CLOCK_BOOTTIME) / (SECOND / sysconf(_SC_CLK_TCK)));
}

int64_t proc_start_time(int directory)
{
    struct proc_stat stat;
    if (!proc_read_stat(directory, "stat", &stat))
        return 0;
    int64_t since_boot = (int64_t)stat.start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
    return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + since_boot;
}

struct proc_load proc_read_load(void)
{
    char text[128];
    struct proc_load load = {0};
    if (proc_read(AT_FDCWD, "/proc/loadavg", text, sizeof text))
        sscanf(text, "%*s %*s %*s %ld/%*d %d", &load.runnable, &load.newest_id);
    return load;
}

int proc_compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}
