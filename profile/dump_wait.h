/* What one thread of a dump waits for, as data. report/dump/wait_text.h puts it into words.
 * Strings belong to the dump. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "profile/labels.h"

/* What the thread is trying to do. */
enum wait_operation {
    OPERATION_UNKNOWN, /* only the system call is known */
    OPERATION_CALL,    /* any other system call on a known file */
    OPERATION_FUTEX,   /* the wait's kind says what the futex is part of */
    OPERATION_ONCE,    /* on a futex, for an initialisation: pthread_once(), or a static's guard */
    OPERATION_LOCK_FILE,
    OPERATION_READ,
    OPERATION_WRITE,
    OPERATION_OPEN_FIFO,
    OPERATION_ACCEPT, /* the first of those on sockets, which must stay together */
    OPERATION_CONNECT,
    OPERATION_RECEIVE,
    OPERATION_SEND,
    OPERATION_SOCKET_CALL, /* any other system call on a socket, and the last of those */
    OPERATION_POLL,        /* or select() */
    OPERATION_EPOLL,
    OPERATION_DEQUEUE, /* on a message queue */
    OPERATION_ENQUEUE,
    OPERATION_SEMOP,
    OPERATION_WAIT_CHILD,
    OPERATION_VFORK,
    OPERATION_SLEEP,
    OPERATION_SLEEP_UNTIL,
    OPERATION_WAIT_SIGNAL,
    OPERATION_SIGNAL_STOP,
    OPERATION_PTRACE_STOP,
    OPERATION_FROZEN,
    OPERATION_GIL,
    OPERATION_LOCK, /* a language's, which has no owner */
    OPERATION_RLOCK,
    OPERATION_LIBRARY_CALL, /* the object names a function of a language's library */
    OPERATION_JAVA_LOCK,    /* the object has its runtime's name for it, and a monitor's address */
    OPERATION_GC,
    OPERATION_KERNEL_WORK, /* a kernel worker that sleeps */
};

/* Each says which fields of a wait_object it uses. The others are zero. */
enum wait_object_type {
    OBJECT_NONE,          /* there is none, or it is unknown */
    OBJECT_VARIABLE,      /* name: a symbol, perhaps with an offset */
    OBJECT_ADDRESS,       /* number */
    OBJECT_STREAM,        /* number: the descriptor of a FILE */
    OBJECT_FILE,          /* name: a path, or the kernel's name for a file that has none */
    OBJECT_PIPE,          /* name: such as "pipe:[7]". A FIFO is an OBJECT_FILE. */
    OBJECT_SOCKET,        /* name: the protocol; local, peer, is_listening. Any may be unknown. */
    OBJECT_SIGNALS,       /* number: a set, with bit 0 for signal 1 */
    OBJECT_SEMAPHORE_SET, /* number: a System V id */
    OBJECT_MESSAGE_QUEUE, /* number: a System V id. A POSIX queue is an OBJECT_FILE. */
};

enum socket_protocol { SOCKET_OTHER, SOCKET_TCP, SOCKET_UDP, SOCKET_UNIX };

struct wait_object {
    enum wait_object_type type;
    bool is_listening;
    const char *name;
    uint64_t number;
    const char *local, *peer; /* addresses */
    enum socket_protocol protocol;
};

/* One of the descriptors of a poll(), select() or epoll_wait(). */
struct polled_descriptor {
    int fd;
    bool for_reading, for_writing;
    struct wait_object object; /* OBJECT_NONE if it has been closed */
};

enum file_lock_family { FILE_LOCK_FLOCK, FILE_LOCK_POSIX, FILE_LOCK_OFD, FILE_LOCK_FAMILY_COUNT };

struct file_lock_mode {
    enum file_lock_family family;
    bool is_exclusive;
};

/* A file lock that conflicts with the one that is wanted. */
struct held_file_lock {
    struct file_lock_mode mode;
    pid_t pid;
    int fd;
    pid_t taker; /* `pid`, unless a flock() was inherited; 0 or -1 if the kernel doesn't say */
    bool taker_has_exited;
};

struct dump_holder {
    pid_t pid;
    pid_t tid;    /* 0 if only the process is known */
    bool is_gone; /* it exited, or the lock was inherited through fork(), without releasing it */
    pid_t heir;   /* with `is_gone`: a thread that may be the same one, after a fork(); or 0 */
};

/* A process that a wait mentions, but does not lead to. */
struct named_process {
    pid_t pid;
    const char *name; /* or NULL */
};

/* The first few of `count`. */
struct named_processes {
    size_t count;
    struct named_process first[3];
};

/* A mount that does not answer. */
struct wait_mount {
    const char *point; /* as the thread sees it; NULL if it waits on no such mount */
    const char *type;
    int64_t silence;  /* for how long the thread did not run, and our own request went unanswered */
    bool is_inferred; /* the thread's file is unknown, but no other mount of the sort would fit */
};

struct dump_wait {
    enum wait_kind kind; /* WAIT_NONE if the thread is running */
    enum wait_operation operation;
    struct wait_object on;
    const char *call; /* the system call's name; NULL if it has none that we know */
    long call_number; /* negative outside any system call */
    bool is_timed;    /* true also where a timeout cannot be ruled out */

    struct wait_mount mount;

    /* Who can end the wait; empty if unknown. */
    struct dump_holder *holders; /* array */
    bool needs_all_holders;      /* as a lock does; else any one will do, as with a pipe */
    bool has_other_ways_out;     /* someone whom we cannot see could end it too */
    bool is_refused;             /* the kernel has said that the lock can never be had */
    bool changes_hands;          /* too often to be seen at one moment with the stacks */
    bool is_private;             /* a futex that no other process can wake */
    bool is_lock;                /* a futex that only its holder wakes: a lock, or a join */
    uint64_t ending_signals;     /* whose handlers may end it; bit 0 is for signal 1 */

    /* The rest apply to some operations only. */
    size_t count;     /* of polled descriptors, awaited children, or readers that hold a rwlock */
    int64_t duration; /* OPERATION_SLEEP: its length, or -1. SLEEP_UNTIL: the time left, or 0. */
    struct polled_descriptor *polled;  /* array: the first few of `count` */
    struct file_lock_mode wanted_lock; /* OPERATION_LOCK_FILE */
    struct held_file_lock *held_locks; /* array: the first few */
    struct named_processes unreadable; /* that could have an OBJECT_PIPE's other end */
    struct named_processes peers;      /* that have a socket's other end, but are not holders */
    bool has_unseen_peer;              /* a socket's other end is local, but in no process seen */
    bool is_server;                    /* the socket was accepted here */
    bool is_unaccepted;          /* the connection is queued, so its other end is a listener */
    const char *kernel_function; /* WAIT_DISK: where it sleeps, or NULL */
};

/* A copy with arrays of its own. */
struct dump_wait dump_wait_copy(const struct dump_wait *wait);

/* Frees the wait's arrays and zeroes it. */
void dump_wait_clear(struct dump_wait *wait);

/* Both are equal for equal values, also in different dumps. */
uint64_t wait_object_hash(const struct wait_object *object);
uint64_t held_file_lock_hash(const struct held_file_lock *lock);
