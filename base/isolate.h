/* Runs work in a child process, for libraries that a corrupt file can crash or send into a loop.
 * The child's memory is also given back whole, which keeps a long-lived parent small. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* The CPU time that the work may use between two calls of isolate_checkpoint(). */
enum { ISOLATE_STEP_SECONDS = 60 };

struct isolated {
    char *bytes; /* what was written, at least up to the last checkpoint; the caller frees it */
    size_t size;
    bool finished, timed_out;
};

/* The work sees a copy of our memory, so only what it writes to `out` comes back. Where no process
 * can be made, it runs in this one. */
struct isolated isolate_run(void (*work)(void *context, FILE *out), void *context);

void isolate_checkpoint(FILE *out);

/* Work that stays to answer questions: it reads them from `out`'s descriptor, a socket. */
struct isolate_server {
    pid_t pid; /* 0 if there is none */
    int fd;    /* our end */
};

struct isolate_server isolate_start(void (*work)(void *context, FILE *out), void *context);

/* Gives whether it had ended already, because a step took too long. */
bool isolate_stop(struct isolate_server *server);

/* Work that goes on beside us. Of our descriptors it keeps only standard error, and it dies with
 * us. It may write up to ISOLATE_JOB_BYTES. A zeroed job is none. */
enum { ISOLATE_JOB_BYTES = 128 << 20 };

struct isolate_job {
    pid_t pid; /* 0 once it has ended */
    struct isolate_output {
        bool is_whole;
        size_t size;
        char bytes[];
    } * output;
    int64_t cpu_time; /* once it has ended, with its children's */
};

bool isolate_job_start(struct isolate_job *job, void (*work)(void *context, FILE *out),
                       void *context);

/* Never waits. */
bool isolate_job_has_ended(struct isolate_job *job);

/* Kills it if need be, but doesn't wait for one that is stuck in the kernel. */
void isolate_job_clear(struct isolate_job *job);

/* A child inherits locks as other threads held them, and not every allocator guards against that
 * (ASan's does not). So another thread bars forks for as long as it is awake. Any thread may lift
 * the bar, also one that did not set it. */
void isolate_bar_forks(void);
void isolate_allow_forks(void);
