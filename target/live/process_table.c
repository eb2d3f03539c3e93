#include "target/live/process_table.h"

#include "base/array.h"
#include "base/scope.h"

struct process_row *process_table_read(void)
{
    SCOPED(array_free) pid_t *pids = proc_list(AT_FDCWD, "/proc");
    array_sort(pids, proc_compare_ids);
    struct process_row *table = NULL;
    array_each(pid, pids) {
        /* The process's own file would add up all its threads. */
        struct process_row row = {.pid = *pid};
        if (proc_read_stat(AT_FDCWD, proc_path("/proc/%d/task/%d/stat", *pid, *pid).text,
                           &row.stat))
            arrput(table, row);
    }
    return table;
}

static bool contains(const pid_t *pids, pid_t wanted)
{
    array_each(pid, pids)
        if (*pid == wanted)
            return true;
    return false;
}

/* The rows are of different moments, so a reused PID could make a process its own ancestor. */
void process_table_add_children(const struct process_row *table, pid_t parent, pid_t **pids)
{
    array_each(row, table)
        if (row->stat.parent == parent && !contains(*pids, row->pid))
            arrput(*pids, row->pid);
}

void process_table_add_descendants(const struct process_row *table, pid_t **pids)
{
    for (size_t i = 0; i < arrlenu(*pids); i++)
        process_table_add_children(table, (*pids)[i], pids);
}
