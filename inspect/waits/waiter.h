/* Internal to waits/: a blocked thread, and one function for each family of system calls. Each
 * function is given a wait whose kind is set and that counts as timed, and fills in what it can
 * learn. If it learns nothing, it leaves OPERATION_UNKNOWN. */
#pragma once

#include "base/array.h"
#include "profile/dump.h"
#include "target/live/heirs.h"
#include "target/live/open_files.h"
#include "target/live/sockets.h"
#include "target/live/system_call.h"
#include "unwind/snapshot.h"

/* What the describers of one dump look up once, and share. */
struct wait_lookups {
    struct open_files files;
    struct heirs heirs;
    struct sockets sockets;
    pid_t parent;    /* the process whose children were last listed */
    pid_t *children; /* array */
};

struct waiter {
    struct dump *dump;
    struct wait_lookups *lookups;
    pid_t pid, tid;
    struct remote remote;
    const struct snapshot *snapshot;
    struct system_call call; /* the original, if it was restarted */
    const struct system_call_traits *traits;
};

/* The copy of the stack comes first, since the call may have returned by now. */
static inline bool waiter_read(const struct waiter *waiter, uint64_t address, void *bytes,
                               size_t size)
{
    return snapshot_read(waiter->snapshot, address, bytes, size) ||
           remote_read_all(waiter->remote, address, bytes, size);
}

/* Adds a process to the holders. Only consecutive duplicates are dropped. */
static inline void wait_add_process(struct dump_wait *wait, pid_t pid)
{
    if (!arrlenu(wait->holders) || arrlast(wait->holders).pid != pid)
        arrput(wait->holders, ((struct dump_holder){.pid = pid}));
}

/* The file, pipe or socket behind a descriptor; OBJECT_NONE if it has been closed. */
struct wait_object waiter_descriptor_object(const struct waiter *waiter, int fd);

/* Makes it a call on the path that it was given. False if that cannot be read. */
bool waiter_describe_path(const struct waiter *waiter, struct dump_wait *wait);

void waiter_name_process(const struct waiter *waiter, struct named_processes *list, pid_t pid);

struct waited_socket {
    struct socket_facts facts;
    struct file_identity peer; /* its inode is 0 unless the other end is on this machine */
};

/* False if the descriptor is not a socket. */
bool waiter_find_socket(const struct waiter *waiter, int fd, struct waited_socket *socket);

/* What a thread waits for on a socket. Waking is by a self-pipe or the like. */
enum socket_need { NEED_DATA, NEED_DATA_OR_WAKING, NEED_ROOM };

/* Sets the wait's holders, or else its peers. */
void socket_peer_describe(const struct waiter *waiter, const struct waited_socket *socket,
                          enum socket_need need, struct dump_wait *wait);

void descriptor_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void path_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void file_lock_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void child_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void poll_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void sleep_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void signal_wait_describe(const struct waiter *waiter, struct dump_wait *wait);
void ipc_wait_describe(const struct waiter *waiter, struct dump_wait *wait);

/* For a wait that one of those has described: sets its `ending_signals`. */
void signal_exit_describe(const struct waiter *waiter, struct dump_wait *wait);

/* Whether a call of the poll family was given a timeout. */
bool poll_is_timed(const struct system_call *call);
bool call_is_epoll(const struct system_call *call);

/* In place of all those, for a thread of a core file. */
struct dump_wait saved_wait_describe(const struct waiter *waiter);
