/* The threads and processes that have started since the last look. The kernel hands out ids in
 * order and shows the latest, so a look costs one read if there are none. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct new_task {
    pid_t tid, pid, parent;
};

/* Start with a zeroed one. The first look finds nothing. */
struct new_tasks {
    bool wants_every_process; /* set by the caller */
    pid_t newest;
    pid_t *unseen;          /* array: ids that were handed out, but did not show yet */
    struct new_task *found; /* array, oldest first: by the last look */
};

/* Of very many, it finds only the latest, unless it lists /proc to find every process. */
void new_tasks_look(struct new_tasks *tasks);
void new_tasks_clear(struct new_tasks *tasks);
