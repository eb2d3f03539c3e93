/* Reading /proc. Paths are relative to `directory`, an open descriptor or AT_FDCWD. Failure sets
 * errno, and usually means that the process or thread has gone. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum { PROC_NAME_SIZE = 16, PROC_STAT_SIZE = 1024 };

struct proc_path {
    char text[96];
};

PRINTF_LIKE(1) struct proc_path proc_path(const char *format, ...);

/* Opens /proc/ID. The descriptor stays with its process even if the id is reused. */
int proc_open(pid_t id);

/* Reads a short file as a string. */
bool proc_read(int directory, const char *path, char *text, size_t size);

/* The same for a file that is open already, which costs a third as much. */
bool proc_reread(int fd, char *text, size_t size);

/* A file of any length, or a link's target, as a string that the caller frees; or NULL. */
char *proc_read_all(int directory, const char *path, size_t *size);
char *proc_read_link(int directory, const char *path);

/* The entries of a directory that are numbers, as an array that the caller frees. */
pid_t *proc_list(int directory, const char *path);

static inline pid_t *proc_list_threads(pid_t pid)
{
    return proc_list(AT_FDCWD, proc_path("/proc/%d/task", pid).text);
}

/* In the text of a `status` or `fdinfo` file: what follows "KEY:", or "" if there is no such line.
 */
const char *proc_field(const char *text, const char *key);

struct proc_usage {
    uint64_t user_ticks, system_ticks, minor_faults, major_faults;
};

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state; /* R, S, D, T, t, Z and so on */
    pid_t parent, group, session;
    long threads; /* in the whole process, zombies included */
    bool is_kernel_thread;
    bool is_kernel_worker; /* of io_uring or vhost: it is in a process, but runs none of its code */
    bool is_exiting;
    bool is_forked;    /* it has run no execve() since it was made */
    unsigned priority; /* 0, or a real-time one. Above all of those with SCHED_DEADLINE. */
    uint64_t start_ticks;
    uint64_t stack_start;          /* as its last execve() chose it; 0 if that is hidden from us */
    struct proc_usage own, reaped; /* the second by the children that it has waited for */
};

/* The `start_ticks` of a thread that starts now. */
uint64_t proc_ticks_now(void);

bool proc_parse_stat(const char *text, struct proc_stat *stat);
bool proc_read_stat(int directory, const char *path, struct proc_stat *stat);

/* `stat` and `status` by a process's or a thread's id. The caller frees the text, which may be
 * NULL. */
bool proc_peek_stat(pid_t id, struct proc_stat *stat);
char *proc_peek_status(pid_t id);

static inline bool proc_state_is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

static inline bool proc_stat_is_32_bit(const struct proc_stat *stat)
{
    return stat->stack_start && stat->stack_start <= UINT32_MAX;
}

/* Whether the last thread of the process has exited. */
bool proc_has_ended(int directory);

/* When the process began, in nanoseconds since 1970; 0 if unknown. */
int64_t proc_start_time(int directory);

/* Of the whole machine, at this moment. Both are 0 if they are unknown. */
struct proc_load {
    long runnable;   /* threads that have or want a CPU */
    pid_t newest_id; /* the last that the kernel handed out */
};

struct proc_load proc_read_load(void);

/* For sorting and searching ids, or structs that start with one. */
int proc_compare_ids(const void *left, const void *right);

/* array_find(), in an array that is sorted so. */
#define proc_find_id(array, id) array_find(array, &(pid_t){id}, proc_compare_ids)
