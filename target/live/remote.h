/* Reads another process's memory, through one of its live threads. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct remote {
    pid_t tid;
    int mem_fd; /* -1, except where process_vm_readv() is denied */
};

/* Some containers deny process_vm_readv() but allow /proc/PID/mem. This opens the latter in that
 * case only, and else gives -1. The descriptor is good until the process execs. */
int remote_open_mem(pid_t tid);

/* Gives how many bytes were read: a read stops at the first page that cannot be. */
size_t remote_read(struct remote remote, uint64_t address, void *bytes, size_t size);

static inline bool remote_read_all(struct remote remote, uint64_t address, void *bytes, size_t size)
{
    return remote_read(remote, address, bytes, size) == size;
}

enum { REMOTE_MOST_PIECES = 8 };

/* Reads `size` bytes at each address, in one call where it can, and gives how many pieces it got
 * before the first that failed. They lie end to end in `bytes`. */
size_t remote_read_pieces(struct remote remote, const uint64_t *addresses, size_t count,
                          void *bytes, size_t size);
