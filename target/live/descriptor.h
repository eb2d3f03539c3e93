/* What /proc shows of one of a thread's file descriptors. The file itself is never opened. */
#pragma once

#include <poll.h>

#include "profile/dump_wait.h"

/* A path, or a name such as "pipe:[7]", which the caller frees. NULL if it has been closed. */
char *descriptor_link(pid_t tid, int fd);

/* Has S_IRUSR if it is open for reading, and S_IWUSR if for writing. */
mode_t descriptor_mode(pid_t tid, int fd);

bool descriptor_position(pid_t tid, int fd, uint64_t *position);

/* The process that a pidfd refers to; 0 or -1 if that is unknown. */
pid_t descriptor_pidfd_process(pid_t tid, int fd);

/* The id in mountinfo of the mount that the file is on; -1 if it has been closed. */
int descriptor_mount_id(pid_t tid, int fd);

/* Appends the descriptors that an epoll instance watches to the array `*watched`. */
bool descriptor_epoll_list(pid_t tid, int fd, struct pollfd **watched);

struct file_lock {
    struct file_lock_mode mode;
    uint64_t first, last; /* bytes */
    pid_t taker;          /* 0 or -1 if the kernel doesn't say */
};

/* The locks held through the descriptor, as an array that the caller frees. */
struct file_lock *descriptor_locks(pid_t tid, int fd);
