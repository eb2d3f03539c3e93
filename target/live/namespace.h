/* The namespaces that a thread is in. A `type` is a name in /proc/PID/ns: "pid", "net", "time". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The inode that identifies the thread's namespace; 0 if it cannot be read. */
uint64_t namespace_inode(pid_t tid, const char *type);

/* True also if the kernel has no namespaces of this type. */
bool namespace_is_ours(pid_t tid, const char *type);

/* Whether we are in the host's PID namespace, and so can see every process. */
bool namespace_is_initial_pid(void);

enum namespace_id { NAMESPACE_THREAD_ID, NAMESPACE_GROUP_ID };

/* The id of a thread, or of its process group, in each PID namespace from ours inwards, as an array
 * that the caller frees. */
pid_t *namespace_ids(pid_t tid, enum namespace_id which);

/* A thread's id in its own PID namespace. */
pid_t namespace_inner_tid(pid_t tid);
