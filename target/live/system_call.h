/* A system call that a thread is in, and what stopping the thread would do to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/machine.h"
#include "profile/labels.h"
#include "target/live/remote.h"

enum restart {
    RESTART_UNKNOWN,  /* leave it alone */
    RESTART_CLEAN,    /* the kernel resumes it, with its deadline */
    RESTART_REPAIRED, /* it may fail with EINTR, having done nothing; if we restart it, its
                         timeout starts over */
};

enum transfer { TRANSFER_NONE, TRANSFER_IN, TRANSFER_OUT, TRANSFER_RANDOM };

/* Where a transfer's length is. The descriptor is always the first argument. */
enum transfer_size {
    SIZE_IN_ARGUMENT, /* `size_argument` */
    SIZE_IN_VECTOR,   /* the second and third arguments are an iovec array and its length */
    SIZE_IN_MESSAGE,  /* the second argument is a msghdr */
};

struct system_call_traits {
    const char *name;    /* NULL if the table lacks the call */
    enum wait_kind wait; /* by the call alone; refined by system_call_wait_kind() */
    bool on_descriptor;  /* which is the first argument */
    bool on_path;
    int path_argument;
    enum restart restart;
    enum transfer transfer;
    enum transfer_size size;
    int size_argument;
    int flags_argument; /* where the MSG_ flags are; 0 if there are none */
};

/* Never NULL. Safe in a signal handler. */
const struct system_call_traits *system_call_traits(long number);

/* Whether a thread that is blocked in `call` can be stopped without its noticing. */
bool system_call_survives_stop(pid_t tid, const struct system_call *call);

/* Whether a stop may make it fail with EINTR, as it does a socket's that has a timeout. */
bool system_call_may_fail_by_stop(pid_t tid, const struct system_call *call);

/* Settles whether a stopped thread is in a call, where only its code tells. Safe in a signal
 * handler. */
void system_call_confirm(struct remote remote, struct stopped_registers *stopped);

/* Whether a stop just after the call's timeout may turn that into EINTR, which we would restart: a
 * Unix socket looks for signals before it looks at the time. */
bool system_call_may_hide_timeout(pid_t tid, const struct system_call *call);

/* How many bytes a transfer asked for; 0 for other calls. Safe in a signal handler. */
uint64_t system_call_transfer_size(struct remote remote, const struct system_call *call);

/* Whether this is a transfer that normally moves all its bytes, but that a stop would end early.
 * A read from a socket, for one, is often short anyway. */
bool system_call_can_be_cut(pid_t tid, const struct system_call *call);

/* The nearest to that without the descriptor: whether it writes, or reads a great deal. */
bool system_call_is_seldom_short(const struct system_call *call);

/* The kernel function in which a thread sleeps; empty if the kernel doesn't say. */
struct wait_channel {
    char name[128];
};

struct wait_channel wait_channel_read(pid_t tid);

/* A sleep, poll or futex wait that was once stopped goes on as restart_syscall, with the same
 * arguments. This gives the original call if it can be told, and any other call as it is. */
struct system_call system_call_original(pid_t tid, const struct system_call *call);

/* Without asking the kernel: after a stop, a timed wait shows only as a restart. */
static inline bool system_call_may_be_futex(const struct system_call *call)
{
    return call->number == SYS_futex || call->number == SYS_restart_syscall;
}

/* What a thread that is blocked in `call` waits for, as far as one look at /proc tells. Every futex
 * is WAIT_FUTEX. Never WAIT_NONE. */
enum wait_kind system_call_wait_kind(pid_t tid, const struct system_call *call);

/* The same from the registers alone, so WAIT_UNKNOWN where it depends on what a descriptor is. */
enum wait_kind system_call_plain_wait_kind(const struct system_call *call);
