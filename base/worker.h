/* A worker is a forked child that does work which may crash, loop or use much memory. It sees a
 * copy of our memory, and talks to us only through a socket. It dies with the thread that started
 * it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* The CPU time that a worker may use between two calls of worker_checkpoint(). */
enum { WORKER_STEP_SECONDS = 60 };

/* A zeroed one is not running. */
struct worker {
    pid_t pid;    /* 0 unless it is running */
    int fd;       /* our end of the socket, while it is running */
    char *output; /* array: what worker_read() has read */

    /* Set by worker_stop(). */
    bool finished;    /* its work returned, and all that it wrote was sent */
    bool timed_out;   /* a step took too long */
    int64_t cpu_time; /* with its children's */
};

/* `out` is the worker's end of the socket. Questions can be read from its descriptor. */
typedef void worker_function(void *context, FILE *out);

/* False, with errno set, if no process or socket could be made. */
bool worker_start(struct worker *worker, worker_function *work, void *context);

/* Adds to `output` until the worker ends, which gives true, or `limit` has passed. */
bool worker_read(struct worker *worker, int64_t limit);

/* Kills it if it is still running. One that is stuck in the kernel is not waited for. */
void worker_stop(struct worker *worker);

/* Kills it, and does not wait at all. It is reaped when a later worker starts. */
void worker_abandon(struct worker *worker);

/* Stops it, and frees its output. */
void worker_clear(struct worker *worker);

/* Of one that is running. */
int64_t worker_cpu_time(const struct worker *worker);
bool worker_is_runnable(const struct worker *worker);

/* In the worker: sends what has been written so far, and starts the next step. */
void worker_checkpoint(FILE *out);

/* In the worker: closes all that it inherited but standard error and `kept`, lest it keep a lock or
 * a client's socket alive. */
void worker_close_descriptors(FILE *out, const int *kept, size_t count);

/* A child inherits locks as other threads held them, and not every allocator guards against that
 * (ASan's does not). So another thread bars forks for as long as it is awake. Any thread may lift
 * the bar, also one that did not set it. */
void worker_bar_forks(void);
void worker_allow_forks(void);

/* Says that the calling thread is that other one, so that its own forks pass. */
void worker_exempt_this_thread(void);
