/* One sampled process: it follows the threads as they come and go, and visits them at each tick. */
#pragma once

#include "sampler/account.h"
#include "sampler/sleeper.h"

/* What all processes share. */
struct process_context {
    struct reader *reader;
    struct module_set *modules;
    struct descriptor_budget descriptors;
    bool follows_children;
    bool visits_all; /* at every tick, however long they have slept */
    int idle_visits; /* about how many of its sleepers a tick visits, until the stride is longest */
    /* A thread can be renamed in its sleep. Its name is read again after this, times stride
     * squared. */
    int64_t name_age;
    pid_t *children; /* array: those seen in this tick, new or not */
    int64_t threads_seen;
};

struct process;

/* Fails if the process is gone or may not be sampled. Touches no thread. Its samples go into
 * `books`, which must outlive it. */
struct process *process_create(struct process_context *context, struct books *books, pid_t pid,
                               struct error *error);

void process_destroy(struct process *process);
DECLARE_OWNED(process);

pid_t process_pid(const struct process *process);
struct books *process_books(const struct process *process);
int process_directory(const struct process *process);        /* /proc/PID, borrowed */
struct code_map process_code(const struct process *process); /* borrowed until the next tick */

void process_list_sleepers(const struct process *process, struct sleepers *sleepers);

/* False once the process has ended. */
bool process_tick(struct process *process);

/* The reader's callback, which needs no context. */
void process_deliver(void *context, struct subject *subject, const struct reading *reading);

/* Brings every thread's account up to now. Reads that are still pending are paid to the last
 * stack. */
void process_settle(struct process *process);

/* Moves the settled accounts over to the tally `next`, which is about to replace the books' own. */
void process_carry_over(struct process *process, struct tally *next);
