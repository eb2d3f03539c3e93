/* One thread as /proc shows it, without touching it. Failure means that it has gone. */
#pragma once

#include "arch/machine.h"
#include "target/live/descriptor_budget.h"
#include "target/live/proc.h"
#include "target/live/system_call.h"

struct task {
    pid_t tid;
    int directory; /* /proc/PID/task, borrowed; or AT_FDCWD to go by the ids alone */
    struct descriptor_budget *budget;
    int schedstat_fd, syscall_fd, stat_fd; /* or -1; the first is `status` where that stands in */
    pid_t pid; /* with AT_FDCWD: the process that it must be in, or 0 for any */
};

struct task task_open(int directory, pid_t tid, struct descriptor_budget *budget);
void task_close(struct task *task);

/* One of its files, relative to its `directory`. */
struct proc_path task_path(const struct task *task, const char *name);

/* Whether `schedstat` counts each thread's time on a CPU and in the queue. A kernel may lack the
 * file, or show only zeros in it. */
bool task_times_are_counted(void);

/* The scheduler's counters. If they equal ones read while the thread was off the CPU, it has not
 * run since. */
struct run_mark {
    uint64_t run_time, queue_time, arrivals;
    /* Without `schedstat`, both times are 0. A runnable thread then counts as having arrived, and
     * nothing shows whether it runs. */
    bool lacks_times, may_be_running;
};

bool task_read_mark(struct task *task, struct run_mark *mark);

/* From `schedstat_fd`; safe in a signal handler. */
bool task_reread_mark(int fd, struct run_mark *mark);

/* A mark of zeros stands for none, and proves nothing. */
static inline bool run_mark_unchanged(struct run_mark before, struct run_mark after)
{
    return after.arrivals && !before.may_be_running && !after.may_be_running &&
           before.arrivals == after.arrivals && before.run_time == after.run_time;
}

enum activity { ACTIVITY_GONE, ACTIVITY_DENIED, ACTIVITY_RUNNING, ACTIVITY_BLOCKED };

/* Where a blocked thread left user code. */
struct blocked_place {
    struct system_call call;
    struct registers registers;
};

enum activity task_read_activity(struct task *task, struct blocked_place *place);

/* The same two, for a thread that is read only now and then. */
bool task_peek_mark(pid_t tid, struct run_mark *mark);
enum activity task_peek_activity(pid_t tid, struct blocked_place *place);

struct last_run {
    /* By the scheduler's clock of the CPU that it ran on; 0 if unknown. That clock leaves out
     * stolen time and perhaps interrupts, so it differs between CPUs. */
    int64_t time;
    bool has_migrated; /* ever */
};

struct last_run task_peek_last_run(pid_t pid, pid_t tid);

/* The same for the calling thread, whose ids in /proc may not be those that it knows. */
struct last_run task_own_last_run(void);

/* The CPU that it is assigned to, or -1. */
int task_peek_cpu(pid_t pid, pid_t tid);

/* With `is_frequent`, the file is kept open from now on. */
bool task_read_stat(struct task *task, struct proc_stat *stat, bool is_frequent);

/* The mean size of its reads and writes so far; 0 if unknown. */
uint64_t task_mean_transfer(const struct task *task);

/* Whether the kernel was built with CONFIG_PROC_CHILDREN. */
bool task_children_are_listed(void);

/* The processes that it started, as an array that the caller frees. Where they are not listed, the
 * first gives none, and the second searches /proc and gives those of all its process's threads. */
pid_t *task_children(const struct task *task);
pid_t *task_peek_children(pid_t tid);
