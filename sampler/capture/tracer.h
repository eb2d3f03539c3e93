/* Stops running threads, for as long as it takes to copy their registers and stacks.
 *
 * A request returns at once. Each thread is served when it stops, by a SIGCHLD handler that
 * copies, repairs and detaches; so whatever else the tracing thread is doing, it never keeps a
 * thread waiting. For that, the tracing thread must leave every call that may block to a proxy. So
 * does the handler: it releases a thread whose stack does not come promptly. The handler also reaps
 * tracees that die, which an execve() and the target's parent would otherwise wait for.
 *
 * There is one tracer in a process, used from one thread, and all others must block SIGCHLD.
 * A thread that never stops (D state, vfork) is released only when the tracing thread exits. */
#pragma once

#include <poll.h>

#include "base/scope.h"
#include "runtime/python/frames.h"
#include "sampler/capture/stack_plan.h"
#include "target/live/task.h"

struct stop_request {
    void *owner; /* the caller's, given back with the answer */
    struct remote remote;
    struct stack_plan plan;
    int schedstat_fd;  /* or -1 */
    pid_t leader;      /* of its process */
    unsigned priority; /* its real-time one, or 0 */
    struct python_plan python;
    struct stack_guide guide;
    struct code_proof proof; /* yet to be taken */
};

struct stop {
    void *owner;   /* NULL if the request was abandoned */
    bool happened; /* else the thread died first, and nothing below is set */
    bool is_foreign;
    bool was_blocked;          /* the copy is short, because the rest did not come in time */
    struct snapshot snapshot;  /* its bytes last until the next tracer_next() */
    struct python_copy python; /* and so do these frames */
    struct code_proof proof;
    struct run_mark mark; /* read while it was held; zero if it could not be */
    struct system_call call;
    bool restarted;   /* the call's EINTR was turned into a restart */
    bool has_failed;  /* or else it could not be */
    bool ended_short; /* the call is a transfer that moved less than it was asked to */
    int64_t asked_at, served_at, released_at;
};

struct tracer;

/* `own_child`, if not 0, is a process whose exit status the caller needs. */
struct tracer *tracer_create(pid_t own_child);
void tracer_destroy(struct tracer *tracer);

/* Called first and last by the tracing thread. Leaving drops unanswered requests. */
void tracer_enter(struct tracer *tracer);
void tracer_leave(struct tracer *tracer);

/* False, with errno, if the thread cannot be seized. The tracing thread takes on its priority until
 * the release, or else threads that rank between the two could keep it stopped. If we may not have
 * that priority, errno is EDEADLK. It is ETIMEDOUT if an execve() in the process takes long. */
bool tracer_request(struct tracer *tracer, const struct stop_request *request);

/* Whether the tracing thread may take on this real-time priority. */
bool tracer_can_match_priority(struct tracer *tracer, unsigned priority);

/* The owner or its descriptors are going away. The thread is still released when it stops. */
void tracer_abandon(struct tracer *tracer, const void *owner);

/* Between these two, threads are only seized, which may take long. Releasing interrupts them all,
 * and waits until all have stopped, or until `deadline`; any that are late are then served one by
 * one as usual. */
void tracer_hold_together(struct tracer *tracer);
void tracer_release_together(struct tracer *tracer, int64_t deadline);

/* Answers requests whose threads have gone without a report. That is a leader's fate when another
 * thread execs, and its id lives on. */
void tracer_notice_vanished(struct tracer *tracer);

/* Busy-waits until there is an answer, or until `deadline`. */
void tracer_spin(const struct tracer *tracer, int64_t deadline);

/* Takes an answer, if there is one. */
bool tracer_next(struct tracer *tracer, struct stop *stop);

/* Sleeps until there is an answer, one of `fds` is ready, or `deadline`. */
void tracer_wait(struct tracer *tracer, struct pollfd *fds, size_t count, int64_t deadline);

/* If our own child died while traced, the handler has reaped it: this gives its wait status. */
bool tracer_reaped_own_child(const struct tracer *tracer, int *status);
