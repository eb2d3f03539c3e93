/* A parse worker answers questions about untrusted files, from a sandbox. A file that crashes,
 * hangs or takes over its parser thus costs only those answers. Nothing that the worker sends is
 * trusted, and no wait for it is unbounded. For one thread at a time. */
#pragma once

#include "base/message.h"
#include "base/parse_child.h"
#include "base/worker.h"

/* A zeroed one is not running. */
struct parse_worker {
    struct worker process;
    struct message answer; /* the latest; borrowed until the next question or the stop */
    bool is_partial;       /* it has left out a place that hangs, so a later one may know more */

    bool is_sandboxed;
    struct file_place *places; /* array: those that it visited before the sandbox */
    size_t place;              /* which of them it is in */
    int64_t sleep_allowed;
    size_t warning_count;
    size_t used; /* of the process's output */
};

enum parse_result {
    PARSE_ANSWERED,
    PARSE_UNAVAILABLE, /* for now: a mount hangs, fork() fails or we must end. It has warned. */
    PARSE_CRASHED,     /* or it ended, or sent nonsense */
    PARSE_TIMED_OUT,
};

/* Starts it if it is not running, so that it prepares while we do something else. */
bool parse_worker_start(struct parse_worker *worker, const struct parse_job *job);

/* Starts it if need be, and again if it hangs in a place that it can do without. The job's
 * functions see a NUL after the question. With any result but an answer, it is no longer running.
 */
enum parse_result parse_worker_ask(struct parse_worker *worker, const struct parse_job *job,
                                   const void *question, size_t size);

/* Leaves it zeroed. */
void parse_worker_stop(struct parse_worker *worker);

/* For any thread that takes a signal. One that asks us to end limits all later waits for workers.
 */
void parse_worker_note_signal(int number);
