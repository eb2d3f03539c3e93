/* Questions about a process that are asked by its id, and answered from /proc. */
#pragma once

#include "target/live/proc.h"

/* Every process that we can see, as an array that the caller frees. */
pid_t *process_list_all(void);

/* Cheaper than `stat`, which adds up every thread of the process. False if it has gone. */
bool process_read_name(pid_t id, char name[static PROC_NAME_SIZE + 1]);

/* Opens the directory of a process's threads. `directory` is from proc_open(). */
int process_open_threads(int directory);

/* Fails with ENOENT or ESRCH if the thread is not, or is no longer, in the process. */
bool process_read_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

bool process_has_exited(pid_t pid);

/* What all its threads have used so far, or -1. It takes no file and no rights, and lags by up to a
 * tick of the kernel's while a thread is on a CPU. */
int64_t process_cpu_time(pid_t pid);

/* The process that traces the thread, or 0. */
pid_t process_tracing(pid_t tid);

struct shared_mapping {
    uint64_t start, end, inode;
    unsigned major, minor;
    bool is_anonymous;
};

/* Appends a process's MAP_SHARED mappings to the array `*mappings`. False if its maps are
 * unreadable. `tid` is any of its live threads. */
bool process_read_shared_mappings(pid_t tid, struct shared_mapping **mappings);
