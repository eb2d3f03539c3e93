/* Every process's place among the others, from one pass over /proc. */
#pragma once

#include "target/live/proc.h"

struct process_row {
    pid_t pid;
    struct proc_stat stat;
};

/* An array in order of PID, which the caller frees. It costs a read for each process. */
struct process_row *process_table_read(void);

/* Appends to the array `*pids`. */
void process_table_add_children(const struct process_row *table, pid_t parent, pid_t **pids);

/* Appends the descendants of the processes that are in `*pids`, parents first. */
void process_table_add_descendants(const struct process_row *table, pid_t **pids);
