/* A proxy is a worker that makes, on our behalf, the calls that may never return: reads of a
 * target's memory and files. Some of those waits ignore SIGKILL, and even close() can be one. A
 * thread of ours that is stuck in one would keep the whole process, and its pipes, alive.
 *
 * The caller fills the proxy's data, which is shared memory, and names a function to run on it. The
 * proxy runs on the caller's CPU and at its priority, so a call costs a few microseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PROXY_DATA_SIZE = 260 << 10 };

/* How much depends on the calling thread. That sets how long it waits for a proxy. */
enum urgency {
    URGENCY_NONE,
    URGENCY_TICK, /* other targets' samples wait for it */
    URGENCY_HOLD, /* it has a thread stopped, and may be in a signal handler */
};

/* Gives the previous one. */
enum urgency proxy_set_urgency(enum urgency urgency);
enum urgency proxy_urgency(void);

/* Descriptors for the function, and from it; -1 for none. The proxy gets copies of `given`, and
 * closes those that the function leaves. The caller owns `result`. */
struct proxy_fds {
    int given[2], result;
};
#define PROXY_NO_FDS ((struct proxy_fds){{-1, -1}, -1})

typedef void proxy_function(void *data, struct proxy_fds *fds);

struct proxy;

/* An idle proxy from the pool, or a new one. NULL if none can be made, as with URGENCY_HOLD. */
struct proxy *proxy_acquire(void);

/* Makes sure that the pool has one for a caller, and one for its signal handler. */
bool proxy_reserve(void);

/* One that is not shared, and so can keep state. It first runs `prepare`, and exits if that fails.
 * After that, trust nothing in its data. NULL if none can be made. */
struct proxy *proxy_create_private(bool (*prepare)(void));

/* Returns it to the pool; or ends it if it is private, retired, dead or busy. Never waits. Sets
 * `*proxy` to NULL. */
void proxy_release(struct proxy **proxy);

/* For a function in a proxy, which leaves it unfit for other calls: has proxy_release() end it. */
void proxy_retire_self(void);

/* Ends it, and without urgency waits a moment for that, so that its CPU time counts as a child's.
 */
void proxy_stop(struct proxy **proxy);

bool proxy_is_private(const struct proxy *proxy);
void *proxy_data(const struct proxy *proxy);

/* For a function in another proxy: a descriptor that is sent to a copy of this socket, with
 * fd_passing_send(), becomes the first given one of this proxy's next call. */
int proxy_socket(const struct proxy *proxy);

enum proxy_result {
    PROXY_DONE,
    PROXY_BLOCKED, /* it is asleep in the kernel, and has not been seen to run for `limit` */
    PROXY_BUSY,    /* it has been running, or ready to, for far longer than any call should */
    PROXY_DIED,
};

/* `fds` may be NULL. Safe in a signal handler. */
enum proxy_result proxy_call(struct proxy *proxy, proxy_function *function, struct proxy_fds *fds,
                             int64_t limit);

/* Whether it is alive, and its last call has yet to return. */
bool proxy_is_busy(struct proxy *proxy);

/* Of one proxy, and of all so far. */
int64_t proxy_own_cpu_time(const struct proxy *proxy);
int64_t proxy_cpu_time(void);

/* Ends those in the pool, so that their CPU time counts as our children's. exit() does this. */
void proxy_end_idle(void);

/* When the calling thread last slept for long on a call, and so left its CPU to others. */
int64_t proxy_last_long_wait(void);
