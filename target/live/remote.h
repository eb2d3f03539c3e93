/* Reads another process's memory, through one of its live threads. The reads are made by a proxy,
 * so each returns in bounded time: see base/blockage.h. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The file whose mapping a read is in. If a page of it blocks, its whole mount is to blame. */
struct remote_file {
    uint64_t device;
    const char *path; /* NULL if the read is in no file, or that is not known */
};

/* Memory that is not a live process's, as in a core file. */
struct remote_source {
    size_t (*read)(struct remote_source *source, uint64_t address, void *bytes, size_t size);
};

struct remote {
    pid_t tid;
    int mem_fd;     /* -1, except where a proxy may not call process_vm_readv() */
    pid_t pid;      /* of the process, whose threads share their blockages; 0 stands for `tid` */
    bool is_direct; /* no proxy: for a worker, which may block */
    struct remote_file file;

    /* NULL for a live process. Otherwise the ids mean nothing on this machine, `mem_fd` is the file
     * that the source reads, and remote_read_pieces() does not apply. */
    struct remote_source *source;
};

/* Some containers deny process_vm_readv() but allow /proc/PID/mem. And under Yama a process may
 * read its children, but its proxy may not. This opens the file in those cases only, and else gives
 * -1. The descriptor is good until the process execs. */
int remote_open_mem(pid_t pid, pid_t tid);

/* For a worker, before it gives up its rights. The caller closes `mem_fd`. */
struct remote remote_open_direct(pid_t tid);

/* Gives how many bytes were read: a read stops at the first page that cannot be, or that blocks. */
size_t remote_read(struct remote remote, uint64_t address, void *bytes, size_t size);

static inline bool remote_read_all(struct remote remote, uint64_t address, void *bytes, size_t size)
{
    return remote_read(remote, address, bytes, size) == size;
}

struct remote_piece {
    uint64_t address;
    struct remote_file file;
};

enum { REMOTE_MOST_PIECES = 8 };

/* Reads `size` bytes, at most a page, at each address, and gives how many pieces it got before the
 * first that failed. They lie end to end in `bytes`. */
size_t remote_read_pieces(struct remote remote, const struct remote_piece *pieces, size_t count,
                          void *bytes, size_t size);

enum { REMOTE_MOST_HEAD_BYTES = 8 << 10, REMOTE_MOST_ITEM_BYTES = 192 << 10 };

/* What remote_run() passes there and back. Neither part may hold pointers into our memory. */
struct remote_job {
    void *head;
    size_t head_size;
    void *items;
    size_t size, room; /* in bytes. The function sees no more room than REMOTE_MOST_ITEM_BYTES. */
};

/* Runs a function that follows pointers, next to the memory. That takes one call to a proxy instead
 * of one for each read, and a page is read only once or twice. False, with no
 * items, if a read blocked or it read very many pages. */
bool remote_run(struct remote remote, void (*function)(struct remote, struct remote_job *),
                struct remote_job *job);

/* For a job that must see a change since it began. Any other remote is given back as it is. */
struct remote remote_uncached(struct remote remote);

/* False if it is known that no read of this process would return now. */
bool remote_is_readable(struct remote remote);
