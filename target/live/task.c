#include "target/live/task.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/process_table.h"
#include "target/live/switch_counts.h"

struct task task_open(int directory, pid_t tid, struct descriptor_budget *budget)
{
    return (struct task){tid, directory, budget, -1, -1, -1, 0};
}

void task_close(struct task *task)
{
    task->budget->spare +=
        (task->schedstat_fd >= 0) + (task->syscall_fd >= 0) + (task->stat_fd >= 0);
    fd_close(&task->schedstat_fd);
    fd_close(&task->syscall_fd);
    fd_close(&task->stat_fd);
}

struct proc_path task_path(const struct task *task, const char *name)
{
    if (task->directory == AT_FDCWD)
        return proc_path("/proc/%d/task/%d/%s", task->pid ?: task->tid, task->tid, name);
    return proc_path("%d/%s", task->tid, name);
}

static void keep_open(struct task *task, int *fd, const char *name)
{
    long held_back = fd == &task->schedstat_fd ? 0 : task->budget->promised;
    if (*fd < 0 && task->budget->spare > held_back) {
        *fd = openat(task->directory, task_path(task, name).text, O_RDONLY | O_CLOEXEC);
        if (*fd >= 0 && !descriptor_budget_allows(*fd))
            fd_close(fd);
        task->budget->spare -= *fd >= 0;
    }
}

static bool read_kept(struct task *task, int *fd, const char *name, char *text, size_t size)
{
    keep_open(task, fd, name);
    return *fd >= 0 ? proc_reread(*fd, text, size)
                    : proc_read(task->directory, task_path(task, name).text, text, size);
}

/* By hand, since strtoull() may not be called from a signal handler. */
static uint64_t take_decimal(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    *text += **text == ' ';
    return number;
}

static bool parse_mark(const char *text, struct run_mark *mark)
{
    *mark = (struct run_mark){0};
    mark->run_time = take_decimal(&text);
    mark->queue_time = take_decimal(&text);
    mark->arrivals = take_decimal(&text);
    return *text == '\n';
}

enum { SCHEDSTAT_SIZE = 80 };

/* A fact of the kernel, and so found once. */
static _Atomic enum { TIMES_UNTRIED, TIMES_COUNTED, TIMES_MISSING } times;

bool task_times_are_counted(void)
{
    if (times == TIMES_UNTRIED) {
        char text[SCHEDSTAT_SIZE];
        struct run_mark own;
        if (proc_read(AT_FDCWD, "/proc/self/schedstat", text, sizeof text))
            times = parse_mark(text, &own) && own.arrivals ? TIMES_COUNTED : TIMES_MISSING;
        else if (errno == ENOENT)
            times = TIMES_MISSING;
    }
    return times != TIMES_MISSING;
}

static bool read_switches(int fd, struct run_mark *mark)
{
    struct switch_counts counts;
    if (fd < 0 || !switch_counts_read(fd, &counts))
        return false;
    *mark = (struct run_mark){.arrivals = counts.departures + counts.is_runnable,
                              .lacks_times = true,
                              .may_be_running = counts.is_runnable};
    return true;
}

static bool read_mark_from_status(struct task *task, struct run_mark *mark)
{
    keep_open(task, &task->schedstat_fd, "status");
    if (task->schedstat_fd >= 0)
        return read_switches(task->schedstat_fd, mark);
    SCOPED(fd_close)
    int fd = openat(task->directory, task_path(task, "status").text, O_RDONLY | O_CLOEXEC);
    return read_switches(fd, mark);
}

bool task_read_mark(struct task *task, struct run_mark *mark)
{
    if (!task_times_are_counted())
        return read_mark_from_status(task, mark);
    char text[SCHEDSTAT_SIZE];
    return read_kept(task, &task->schedstat_fd, "schedstat", text, sizeof text) &&
           parse_mark(text, mark);
}

bool task_reread_mark(int fd, struct run_mark *mark)
{
    if (times == TIMES_MISSING)
        return read_switches(fd, mark);
    char text[SCHEDSTAT_SIZE];
    return fd >= 0 && proc_reread(fd, text, sizeof text) && parse_mark(text, mark);
}

enum activity task_read_activity(struct task *task, struct blocked_place *place)
{
    /* "running", or "NUMBER ARGUMENT... SP PC", or "-1 SP PC" outside any call. */
    char text[256], *rest;
    if (!read_kept(task, &task->syscall_fd, "syscall", text, sizeof text))
        return errno == EPERM || errno == EACCES ? ACTIVITY_DENIED : ACTIVITY_GONE;
    if (text[0] == 'r')
        return ACTIVITY_RUNNING;
    place->call = (struct system_call){.number = strtol(text, &rest, 10)};
    if (place->call.number < 0)
        place->call.number = NO_SYSTEM_CALL;
    for (size_t i = 0; place->call.number >= 0 && i < SYSTEM_CALL_ARGUMENTS; i++)
        place->call.arguments[i] = strtoull(rest, &rest, 16);
    uint64_t sp = strtoull(rest, &rest, 16), pc = strtoull(rest, &rest, 16);
    /* A kernel worker shows the call of the thread that made it. */
    if (!sp && !pc)
        place->call = (struct system_call){.number = NO_SYSTEM_CALL};
    place->registers = machine_blocked_registers(&place->call, sp, pc);
    return ACTIVITY_BLOCKED;
}

bool task_peek_mark(pid_t tid, struct run_mark *mark)
{
    struct descriptor_budget none = {0};
    struct task task = task_open(AT_FDCWD, tid, &none);
    return task_read_mark(&task, mark);
}

enum activity task_peek_activity(pid_t tid, struct blocked_place *place)
{
    struct descriptor_budget none = {0};
    struct task task = task_open(AT_FDCWD, tid, &none);
    return task_read_activity(&task, place);
}

/* What follows the label in a line such as "se.exec_start    :    12.345678", or "". */
static const char *sched_field(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? at + strlen(label) + strspn(at + strlen(label), " :") : "";
}

static struct last_run read_last_run(const char *path)
{
    char text[512];
    if (!proc_read(AT_FDCWD, path, text, sizeof text))
        return (struct last_run){0};
    /* Both labels are too long for the thread's name, which comes first, to imitate. */
    const char *at = sched_field(text, "--------\nse.exec_start ");
    int64_t milliseconds = (int64_t)take_decimal(&at);
    if (*at++ != '.')
        return (struct last_run){0};
    return (struct last_run){milliseconds * MILLISECOND + (int64_t)take_decimal(&at),
                             *sched_field(text, "\nse.nr_migrations ") != '0'};
}

struct last_run task_peek_last_run(pid_t pid, pid_t tid)
{
    struct task task = {tid, AT_FDCWD, .pid = pid};
    return read_last_run(task_path(&task, "sched").text);
}

struct last_run task_own_last_run(void)
{
    return read_last_run("/proc/thread-self/sched");
}

int task_peek_cpu(pid_t pid, pid_t tid)
{
    enum { FIELDS_FROM_NAME = 37 };
    struct task task = {tid, AT_FDCWD, .pid = pid};
    char text[PROC_STAT_SIZE];
    if (!proc_read(AT_FDCWD, task_path(&task, "stat").text, text, sizeof text))
        return -1;
    const char *at = strrchr(text, ')');
    for (int i = 0; at && i < FIELDS_FROM_NAME; i++)
        at = strchr(at + 1, ' ');
    return at ? (int)strtol(at, NULL, 10) : -1;
}

bool task_read_stat(struct task *task, struct proc_stat *stat, bool is_frequent)
{
    if (task->stat_fd < 0 && !is_frequent)
        return proc_read_stat(task->directory, task_path(task, "stat").text, stat);
    char text[PROC_STAT_SIZE];
    return read_kept(task, &task->stat_fd, "stat", text, sizeof text) &&
           proc_parse_stat(text, stat);
}

uint64_t task_mean_transfer(const struct task *task)
{
    char text[512];
    if (!proc_read(task->directory, task_path(task, "io").text, text, sizeof text))
        return 0;
    uint64_t bytes = strtoull(proc_field(text, "rchar"), NULL, 10) +
                     strtoull(proc_field(text, "wchar"), NULL, 10);
    uint64_t calls = strtoull(proc_field(text, "syscr"), NULL, 10) +
                     strtoull(proc_field(text, "syscw"), NULL, 10);
    return calls ? bytes / calls : 0;
}

bool task_children_are_listed(void)
{
    SCOPED(fd_close) int fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
    return fd >= 0 || errno != ENOENT;
}

pid_t *task_children(const struct task *task)
{
    SCOPED(pointer_free)
    char *text = proc_read_all(task->directory, task_path(task, "children").text, NULL);
    pid_t *children = NULL;
    for (const char *rest = text; rest && *rest;) {
        pid_t child = (pid_t)take_decimal(&rest);
        if (!child)
            break;
        arrput(children, child);
    }
    return children;
}

pid_t *task_peek_children(pid_t tid)
{
    pid_t *children = task_children(&(struct task){.tid = tid, .directory = AT_FDCWD});
    if (children || task_children_are_listed())
        return children;
    SCOPED(pointer_free) char *status = proc_peek_status(tid);
    pid_t pid = (pid_t)strtol(proc_field(status, "Tgid"), NULL, 10);
    SCOPED(array_free) struct process_row *table = pid ? process_table_read() : NULL;
    process_table_add_children(table, pid, &children);
    return children;
}
