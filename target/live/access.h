/* Whether we may sample a process, and if not, why not and what mends it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* `process` is the open /proc/PID. Touches nothing: the kernel is asked through /proc, which
 * applies ptrace's own rules. */
bool access_check(int process, pid_t pid, struct error *error);

/* Fails unless /proc is that of our own PID namespace. In any other, a PID would mean one process
 * in /proc and another to ptrace(). */
bool access_check_proc(struct error *error);

/* Whether the kernel shows where threads are blocked, without which no process can be read. */
bool access_check_kernel(struct error *error);

/* Whether /proc keeps other users' processes from us, as it does if it is mounted with hidepid. */
bool access_proc_hides_processes(void);

/* Adds that to a message about finding no process, if it is so. */
void access_mention_hidden(struct error *error);

/* Whether ptrace() itself may be called; a seccomp filter can forbid it. */
bool access_check_ptrace(struct error *error);

/* Always fails, saying how to get more file descriptors. */
bool access_lacks_descriptors(struct error *error);

/* Fails if a debugger or another tracer holds the process. */
bool access_check_untraced(pid_t pid, struct error *error);

/* What the kernel's decision depends on. */
struct access_facts {
    pid_t pid;
    uid_t own_uid, target_uid;
    bool same_credentials; /* every user and group id of the target is ours */
    bool is_dumpable;
    bool has_capability;        /* we have CAP_SYS_PTRACE */
    bool is_shut_out;           /* of the target's files in /proc, by their modes */
    bool has_more_capabilities; /* the target has one that we lack */
    int yama_level;
    const char *own_program;
};

/* The message for a refusal under these facts. */
void access_explain(const struct access_facts *facts, struct error *error);
