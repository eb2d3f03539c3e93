/* Small facts about who a process or thread is, by its id. */
#pragma once

#include "target/live/proc.h"

/* Every process on the host, as an array that the caller frees. */
pid_t *identity_list_processes(void);

/* Cheaper than `stat`, which adds up every thread of the process. False if it has gone. */
bool identity_read_name(pid_t id, char name[static PROC_NAME_SIZE + 1]);

bool identity_is_live_thread(pid_t pid, pid_t tid);

/* The inode of its PID namespace; 0 if unknown. */
uint64_t identity_pid_namespace(pid_t id);
